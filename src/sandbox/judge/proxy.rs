//! The HTTP proxy through which allowed hosts are reached when the policy denies the rest. It runs in the judge, and
//! looks names up itself, so nothing inside the wall needs DNS.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::asking;
use crate::engine::Grants;
use crate::host::{Environment, Host};
use crate::model::call::Act;
use crate::model::contact::Contact;
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::sandbox::Job;
use crate::state::policies;

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// What it takes to load the policy on the proxy's own thread.
#[derive(Clone)]
struct Checker {
    environment: Environment,
    project: RealPath,
    job: Job,
    /// It grows as the user approves hosts.
    approved: Arc<Mutex<Grants>>,
}

/// The variables that send programs to the proxy.
pub fn variables(address: SocketAddr) -> Vec<(String, String)> {
    let (url, local) = (format!("http://{address}"), "localhost,127.0.0.1,::1".to_owned());
    let settings = [("http_proxy", &url), ("https_proxy", &url), ("all_proxy", &url), ("no_proxy", &local)];
    let both_cases = settings
        .into_iter()
        .flat_map(|(name, value)| [(name.to_owned(), value.clone()), (name.to_uppercase(), value.clone())]);
    both_cases.chain([("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned())]).collect()
}

pub fn start(listener: TcpListener, job: &Job, host: &Host) {
    let checker = Checker {
        environment: host.environment.clone(),
        project: host.project.clone(),
        job: job.clone(),
        approved: Arc::new(job.approved.clone().into()),
    };
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(serve(listener, checker))
    });
}

async fn serve(listener: TcpListener, checker: Checker) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (Ok((client, _)), checker) = (listener.accept().await, checker.clone()) else { continue };
        let service = hyper::service::service_fn(move |request| {
            let refusal = checker.refusal(&request);
            async move {
                anyhow::Ok(match refusal {
                    Some(reason) => reply(StatusCode::FORBIDDEN, &reason),
                    None => relay(request).await.unwrap_or_else(|error| {
                        reply(StatusCode::BAD_GATEWAY, &format!("drystone's proxy: {error:#}"))
                    }),
                })
            }
        });
        tokio::spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(client), service).with_upgrades(),
        );
    }
}

fn host_of(request: &Request<Incoming>) -> String {
    request.uri().host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

fn port_of(request: &Request<Incoming>) -> u16 {
    request.uri().port_u16().unwrap_or(80)
}

impl Checker {
    fn refusal(&self, request: &Request<Incoming>) -> Option<String> {
        let name = text::clean(&host_of(request));
        let host = Host::new(self.environment.clone(), &self.project);
        let policy = match policies::load(&host, self.job.policy.as_ref()) {
            Ok(policy) => policy,
            Err(error) => return Some(format!("drystone: {error:#}")),
        };
        let objection = policy.host_objection(&Contact::to(name.as_str(), Some(port_of(request))))?;
        let mut approved = self.approved.lock().unwrap_or_else(PoisonError::into_inner);
        let is_needed = self.job.agent().is_some_and(|agent| agent.needs_host(&name));
        if (is_needed && objection.rule == Rule::NetworkDefault) || approved.has_host(&name) {
            None
        } else if objection.verdict == Verdict::Ask {
            let answer = asking::ask(Act::Fetch(name), true, &self.job, &policy, &host);
            answer.map(|grants| approved.add_all(grants)).err()
        } else {
            crate::state::log::refusal(&host, crate::sandbox::NAME, &self.job.id, &objection);
            Some(crate::sandbox::refusal(&objection))
        }
    }
}

/// A client shows only the status line of a refused tunnel, so the reason goes there too.
fn reply(status: StatusCode, reason: &str) -> Reply {
    let mut reply =
        Response::new(Either::Right(Full::from(if reason.is_empty() { String::new() } else { format!("{reason}\n") })));
    *reply.status_mut() = status;
    if !reason.is_empty()
        && let Ok(phrase) = hyper::ext::ReasonPhrase::try_from(text::show(&reason.replace('\n', " "), 900))
    {
        reply.extensions_mut().insert(phrase);
    }
    reply
}

async fn relay(mut request: Request<Incoming>) -> Result<Reply> {
    let (name, port) = (host_of(&request), port_of(&request));
    let mut server = TcpStream::connect((name.as_str(), port)).await.with_context(|| format!("cannot reach {name}"))?;
    if request.method() == Method::CONNECT {
        tokio::spawn(async move {
            let mut client = TokioIo::new(hyper::upgrade::on(request).await?);
            anyhow::Ok(tokio::io::copy_bidirectional(&mut client, &mut server).await?)
        });
        return Ok(reply(StatusCode::OK, ""));
    }
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection);
    let authority = request.uri().authority().map(|authority| authority.as_str().parse()).transpose()?;
    request.headers_mut().extend(authority.map(|authority| (hyper::header::HOST, authority)));
    request.headers_mut().remove("proxy-connection");
    *request.uri_mut() = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    Ok(sender.send_request(request).await?.map(Either::Left))
}
