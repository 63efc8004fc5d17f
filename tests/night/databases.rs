//! An SQLite database is one thing.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::Connection;
use serde_json::json;

use super::World;

fn open(world: &World) -> Connection {
    let connection = Connection::open(world.path("app.db")).unwrap();
    connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
    connection
}

/// One with 500 rows whose values add up to zero.
fn filled(world: &World, journal_mode: &str) -> Connection {
    let connection = open(world);
    let rows =
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION SELECT x + 1 FROM n WHERE x < 500) SELECT x, 0, zeroblob(2000) FROM n";
    let set_up = format!(
        "PRAGMA journal_mode = {journal_mode}; CREATE TABLE t(id INTEGER PRIMARY KEY, n, padding); INSERT INTO t {rows}"
    );
    connection.execute_batch(&set_up).unwrap();
    connection
}

fn state(connection: &Connection) -> (String, i64, i64) {
    let query = "SELECT (SELECT * FROM pragma_integrity_check), count(*), total(n) FROM t";
    connection.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, f64>(2)? as i64))).unwrap()
}

#[test]
fn a_server_that_has_it_open_sees_the_restore() {
    for journal_mode in ["WAL", "DELETE"] {
        let world = World::committed();
        let server = filled(&world, journal_mode);
        world.around(&world.shell_call("./reset"), || server.execute_batch("DELETE FROM t").unwrap());
        assert_eq!(world.listed()[0]["files"], json!(["app.db"]), "its journal is a part of it");
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(state(&server), ("ok".to_owned(), 500, 0), "{journal_mode}");
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(state(&server).1, 0, "{journal_mode}");
    }
}

#[test]
fn one_that_nobody_has_open_comes_back_byte_for_byte() {
    let world = World::committed();
    drop(filled(&world, "WAL"));
    let before = world.tree();
    world.around(&world.shell_call("./reset"), || open(&world).execute_batch("DROP TABLE t").unwrap());
    world.drystone(&["undo", "last"]).succeeds();
    assert!(world.tree() == before);
}

#[test]
fn one_that_is_being_written_is_saved_as_it_was_at_one_moment() {
    for journal_mode in ["WAL", "DELETE"] {
        let world = World::committed();
        let (writer, is_done) = (filled(&world, journal_mode), &AtomicBool::new(false));
        let event = world.shell_call("./reset");
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    let transfer =
                        "BEGIN; UPDATE t SET n = n + 1 WHERE id = 1; UPDATE t SET n = n - 1 WHERE id = 500; COMMIT";
                    writer.execute_batch(transfer).unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
            });
            let answer = world.hook(&event);
            is_done.store(true, Ordering::Relaxed);
            assert_eq!(answer.succeeds().stdout, "");
        });
        fs::remove_file(world.path("app.db")).unwrap();
        world.report_end(&event);
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(state(&open(&world)), ("ok".to_owned(), 500, 0), "{journal_mode}");
    }
}

#[test]
fn rows_that_were_written_since_are_not_thrown_away() {
    let world = World::committed();
    let server = filled(&world, "WAL");
    world.around(&world.shell_call("./reset"), || server.execute_batch("DELETE FROM t").unwrap());
    server.execute_batch("INSERT INTO t VALUES (1, 7, '')").unwrap();
    world.drystone(&["undo", "last"]).fails_with("app.db is left as it is");
    assert_eq!(state(&server), ("ok".to_owned(), 1, 7));
}

#[test]
fn emptying_a_saved_one_needs_no_question() {
    let world = World::committed();
    drop(filled(&world, "DELETE"));
    let command = "sqlite3 app.db 'DELETE FROM t'";
    assert_eq!(world.judge(command), "allow");
    world.write(".drystone.toml", "builtin.'data.destroy' = 'ask'");
    assert_eq!(world.judge(command), "ask");
}

#[test]
fn a_removed_one_that_a_server_still_has_open_waits_for_that_to_stop() {
    let world = World::committed();
    let server = filled(&world, "DELETE");
    world.play("rm app.db");
    world.drystone(&["undo", "last"]).fails_with("Stop the program");
    drop(server);
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(state(&open(&world)).1, 500);
}

#[test]
fn the_report_tells_of_many_rows_that_have_gone() {
    for (rows, thinned) in [("id % 3 = 0", json!(["app.db"])), ("id < 10", json!(null))] {
        let world = World::committed();
        let server = filled(&world, "WAL");
        let delete = format!("DELETE FROM t WHERE {rows}");
        world.around(&world.shell_call("./migrate"), || server.execute_batch(&delete).unwrap());
        assert_eq!(world.summary()["discarded"][0]["thinned"], thinned);
    }
}

#[test]
fn one_that_was_moved_under_its_server_goes_back_to_its_journal() {
    let world = World::committed();
    let server = filled(&world, "WAL");
    world.play("mv app.db other.db");
    server.execute_batch("INSERT INTO t VALUES (501, 7, '')").unwrap();
    let rewind = world.drystone(&["rewind", "--yes"]);
    assert!(world.path("app.db-wal").exists(), "{rewind:?}");
    assert_eq!(state(&open(&world)), ("ok".to_owned(), 501, 7), "{rewind:?}");
}

#[test]
fn two_sessions_are_rewound_under_an_open_connection() {
    let world = World::committed();
    let server = rusqlite::Connection::open(world.path("app.db")).unwrap();
    server.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1)").unwrap();
    for session in ["one", "two"] {
        let mut event = world.shell_call("make");
        event["session_id"] = session.into();
        world.around(&event, || server.execute_batch("INSERT INTO t VALUES (2)").unwrap());
    }
    for session in ["two", "one"] {
        world.drystone(&["rewind", "--yes", "--session", session]).succeeds();
    }
    assert_eq!(server.query_row("SELECT count(*) FROM t", [], |row| row.get::<_, i64>(0)).unwrap(), 1);
}

#[test]
fn a_commit_that_a_restore_has_waited_for_is_not_overwritten() {
    for mode in ["DELETE", "WAL"] {
        let world = World::committed();
        let server = rusqlite::Connection::open(world.path("app.db")).unwrap();
        server.execute_batch(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE t (x)")).unwrap();
        world.around(&world.shell_call("make"), || server.execute_batch("INSERT INTO t VALUES ('agent')").unwrap());
        server.execute_batch("BEGIN IMMEDIATE; INSERT INTO t VALUES ('mine')").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| world.drystone(&["rewind", "--yes"]));
            std::thread::sleep(std::time::Duration::from_secs(1));
            server.execute_batch("COMMIT").unwrap();
        });
        let mine = server.query_row("SELECT count(*) FROM t WHERE x = 'mine'", [], |row| row.get::<_, i64>(0));
        assert_eq!(mine.unwrap(), 1, "{mode}");
    }
}

#[test]
fn one_of_several_files_is_taken_back_whole_or_not_at_all() {
    for (index, rows) in [("data/global/pg_control", "data/base/1"), ("shelf.dir", "shelf.dat")] {
        let world = World::committed();
        world.sh(&format!("mkdir -p data/global data/base; echo 1 > {index}; printf 'a\\0' > {rows}"));
        world.play_unseen(&format!("echo 2 > {index}; printf 'b\\0' > {rows}; echo new > notes.txt"));
        world.sh(&format!("printf 'c\\0' > {rows}"));
        world.drystone(&["rewind", "start", "--yes"]).fails_with("would corrupt it");
        assert_eq!([world.read(index), world.read(rows)], ["2\n", "c\0"]);
        assert!(!world.path("notes.txt").exists());
    }
}
