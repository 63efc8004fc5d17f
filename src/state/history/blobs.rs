//! The content of saved files.
//!
//! A file is cut into chunks where its own bytes say, so a change costs only the chunks around it, and each chunk is kept
//! once. A *piece* is such a chunk, a list of chunks, or a whole file beside the database. A *blob* is the piece that
//! stands for all of a file. Chunks are named by their hash, and checked whenever they are read.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fastcdc::v2020::FastCDC;
use serde::{Deserialize, Serialize};

use super::store::{Fact, Store};
use super::version::{Content, Version};
use crate::host::Stamp;
use crate::state;

/// A file that grows has its last chunk saved anew each time, so chunks are small.
const SMALLEST_CHUNK: usize = 8 << 10;
const USUAL_CHUNK: usize = 16 << 10;
const LARGEST_CHUNK: usize = 64 << 10;
const READ_BYTES: u64 = 1 << 20;
/// So much goes into one transaction, so that the disk keeps up, and a save that is cut short need not start again.
const COMMIT_BYTES: u64 = 128 << 20;
/// The folder for whole files.
pub const FILES: &str = "files";

pub const MISSING: &str = "its saved copy is no longer kept";
const DAMAGED: &str = "its saved copy is damaged";

/// The piece's form, and then a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobId(pub [u8; 20]);

#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u8)]
pub enum Form {
    /// Its data is its bytes, compressed.
    Chunk,
    /// Its data is the numbers of its chunks, as ranges.
    List,
    /// It has no data, and is a clone or a link in [`FILES`], which takes no room while its original stays as it is.
    Clone,
    /// The same, but it takes room of its own.
    Copy,
}

/// What is done about a chunk that the store has already.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    Trust,
    /// It is read, and mended if it is damaged.
    Verify,
}

impl BlobId {
    fn of(form: Form, bytes: &[u8]) -> BlobId {
        let mut id = [form as u8; 20];
        // The form is a key and no prefix, which lets whole blocks be hashed side by side.
        blake3::Hasher::new_keyed(&[form as u8; 32]).update(bytes).finalize_xof().fill(&mut id[1..]);
        BlobId(id)
    }

    /// Whether it is of a file that is kept unread, and so says nothing of the content.
    pub fn is_of_whole_file(self) -> bool {
        self.is_of_clone() || self.0[0] == Form::Copy as u8
    }

    pub fn is_of_clone(self) -> bool {
        self.0[0] == Form::Clone as u8
    }

    pub fn file_name(self) -> String {
        self.0.iter().fold(String::new(), |mut name, byte| {
            let _ = write!(name, "{byte:02x}");
            name
        })
    }
}

impl Store {
    /// Keeps all that `source` gives. The outer error is the store's, and the inner one the source's.
    pub fn put(&self, mut source: impl Read, known: Known) -> Result<io::Result<BlobId>> {
        let mut buffer = Vec::new();
        let mut chunks: Vec<(i64, BlobId)> = Vec::new();
        let mut has_more = true;
        while has_more {
            match source.by_ref().take(READ_BYTES).read_to_end(&mut buffer) {
                Ok(bytes) => has_more = bytes as u64 == READ_BYTES,
                Err(cause) => return Ok(Err(cause)),
            }
            let mut used = 0;
            for chunk in FastCDC::new(&buffer, SMALLEST_CHUNK, USUAL_CHUNK, LARGEST_CHUNK) {
                // The end of the buffer must not decide where a chunk ends.
                if has_more && buffer.len() - chunk.offset < LARGEST_CHUNK {
                    break;
                }
                used = chunk.offset + chunk.length;
                chunks.push(self.put_chunk(&buffer[chunk.offset..used], known)?);
            }
            buffer.drain(..used);
            if self.added.get() - self.committed.get() > COMMIT_BYTES {
                self.commit()?;
            }
        }
        Ok(Ok(match chunks[..] {
            [] => self.put_chunk(b"", known)?.1,
            [(_, id)] => id,
            _ => self.put_list(&chunks, known)?,
        }))
    }

    pub fn put_bytes(&self, bytes: &[u8]) -> Result<BlobId> {
        Ok(self.put(bytes, Known::Trust)??)
    }

    fn put_chunk(&self, bytes: &[u8], known: Known) -> Result<(i64, BlobId)> {
        let id = BlobId::of(Form::Chunk, bytes);
        let number = match self.find(id)? {
            Some((number, _)) if known == Known::Trust || self.chunk(number).is_ok() => number,
            found => self.put_piece(found, id, Form::Chunk, &lz4_flex::compress_prepend_size(bytes))?,
        };
        Ok((number, id))
    }

    fn put_list(&self, chunks: &[(i64, BlobId)], known: Known) -> Result<BlobId> {
        let id = BlobId::of(Form::List, &Vec::from_iter(chunks.iter().flat_map(|(_, id)| id.0)));
        let found = self.find(id)?;
        if found.is_none() || known == Known::Verify {
            let runs = chunks.chunk_by(|(one, _), (next, _)| one + 1 == *next);
            let ranges = Vec::from_iter(runs.map(|run| run[0].0..=run[run.len() - 1].0));
            self.put_piece(found, id, Form::List, &postcard::to_stdvec(&ranges)?)?;
        }
        Ok(id)
    }

    fn put_piece(&self, found: Option<(i64, Form)>, id: BlobId, form: Form, data: &[u8]) -> Result<i64> {
        let number = match found {
            Some((number, _)) => number,
            None => self.add_piece(id, form, data.len() as u64)?,
        };
        self.run("REPLACE INTO piece_data VALUES (?, ?)", (number, data))?;
        self.added.update(|bytes| bytes + data.len() as u64);
        Ok(number)
    }

    fn add_piece(&self, id: BlobId, form: Form, bytes: u64) -> Result<i64> {
        self.run("REPLACE INTO pieces (hash, form, bytes) VALUES (?, ?, ?)", (id.0, form as u8, bytes))
    }

    /// Keeps a file whole and unread. `make` is to clone, link or copy it to the path that it is given.
    pub fn put_file(
        &self,
        form: Form,
        stamp: Stamp,
        make: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<io::Result<BlobId>> {
        let id = BlobId::of(form, format!("{stamp:?} {:?}", Stamp::now()).as_bytes());
        state::make_private_folder(&self.place.file(FILES))?;
        if form == Form::Copy {
            // Should this process be killed, the next one has to know that there is something to clear out.
            self.set_fact(Fact::Added, &(self.fact::<u64>(Fact::Added)? + stamp.size))?;
            self.commit()?;
            self.added.update(|added| added + stamp.size);
        }
        if let Err(cause) = make(&self.whole_file(id)) {
            let _ = fs::remove_file(self.whole_file(id));
            return Ok(Err(cause));
        }
        let bytes = fs::metadata(self.whole_file(id))?.len();
        self.add_piece(id, form, bytes)?;

        Ok(Ok(id))
    }

    fn whole_file(&self, id: BlobId) -> PathBuf {
        self.place.file(FILES).join(id.file_name())
    }

    /// A piece's number and form.
    pub fn find(&self, id: BlobId) -> Result<Option<(i64, Form)>> {
        let query = "SELECT number, form FROM pieces WHERE hash = ?";
        let found = self.one(query, [id.0], |row| Ok((row.get(0)?, row.get(1)?)))?;
        found.map(|(number, form)| Ok((number, Form::from_repr(form).context(DAMAGED)?))).transpose()
    }

    /// The numbers of a list's chunks, in order.
    pub fn chunks_in(&self, list: i64) -> Result<impl Iterator<Item = i64> + use<>> {
        let ranges: Vec<RangeInclusive<i64>> = postcard::from_bytes(&self.piece(list)?.1).ok().context(DAMAGED)?;
        Ok(ranges.into_iter().flatten())
    }

    fn piece(&self, number: i64) -> Result<(BlobId, Vec<u8>)> {
        let query = "SELECT hash, data FROM pieces JOIN piece_data USING (number) WHERE number = ?";
        self.one(query, [number], |row| Ok((BlobId(row.get(0)?), row.get(1)?)))?.context(DAMAGED)
    }

    fn chunk(&self, number: i64) -> Result<(BlobId, Vec<u8>)> {
        let (id, data) = self.piece(number)?;
        let (size, compressed) = lz4_flex::block::uncompressed_size(&data).ok().context(DAMAGED)?;
        let bytes = lz4_flex::decompress(compressed, size.min(LARGEST_CHUNK)).ok().context(DAMAGED)?;
        ensure!(BlobId::of(Form::Chunk, &bytes) == id, DAMAGED);
        Ok((id, bytes))
    }

    /// Writes a blob out. After an error, what has been written is of no use.
    pub fn write_blob(&self, id: BlobId, out: &mut impl Write) -> Result<()> {
        match self.find(id)?.context(MISSING)? {
            (number, Form::Chunk) => out.write_all(&self.chunk(number)?.1)?,
            (number, Form::List) => {
                let mut hashes = Vec::new();
                for number in self.chunks_in(number)? {
                    let (id, bytes) = self.chunk(number)?;
                    hashes.extend(id.0);
                    out.write_all(&bytes)?;
                }
                ensure!(BlobId::of(Form::List, &hashes) == id, DAMAGED);
            }
            (_, Form::Clone | Form::Copy) => _ = io::copy(&mut self.open_whole(id)?, out)?,
        }
        Ok(())
    }

    /// Fails unless the blob can be written out.
    pub fn check_blob(&self, id: BlobId) -> Result<()> {
        if id.is_of_whole_file() { self.open_whole(id).map(drop) } else { self.write_blob(id, &mut io::sink()) }
    }

    /// Makes a new file of a blob: a clone if that can be.
    pub fn write_file(&self, id: BlobId, path: &Path, progress: &mut dyn FnMut(u64)) -> Result<()> {
        if id.is_of_whole_file() && reflink_copy::reflink(self.whole_file(id), path).is_ok() {
            return Ok(());
        }
        let file = crate::host::platform::private_file().write(true).create_new(true).open(path)?;
        self.write_blob(id, &mut Counted { file, progress })
    }

    fn open_whole(&self, id: BlobId) -> Result<File> {
        let file = File::open(self.whole_file(id)).context(MISSING)?;
        let bytes: u64 =
            self.one("SELECT bytes FROM pieces WHERE hash = ?", [id.0], |row| row.get(0))?.context(MISSING)?;
        ensure!(file.metadata()?.len() == bytes, DAMAGED);
        Ok(file)
    }

    /// The bytes of a version. Those of a link are its target.
    pub fn read(&self, version: &Version) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match &version.content {
            Content::Folder(_) => {}
            Content::Link(target) => bytes.extend(target.to_os().as_os_str().as_encoded_bytes()),
            Content::File(id) | Content::Database(id) => self.write_blob(*id, &mut bytes)?,
            Content::Unsaved(_) => bail!("it was too large to save, or could not be read"),
        }
        Ok(bytes)
    }
}

struct Counted<'a> {
    file: File,
    progress: &'a mut dyn FnMut(u64),
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|written| (self.progress)(*written as u64))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
