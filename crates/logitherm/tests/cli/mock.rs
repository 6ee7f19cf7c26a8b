//! A server on loopback that answers as a test tells it to.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::Instant,
};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub path: String,
    pub body: Value,
    pub at: Instant,
}

/// A status with any headers, and a body.
pub type Response = (String, Vec<u8>);

pub struct Mock {
    pub url: String,
    log: Arc<Mutex<Vec<Request>>>,
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let lines: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
    Some(Request {
        path: lines.first()?.split(' ').nth(1)?.into(),
        head: lines.join("\n"),
        body,
        at: Instant::now(),
    })
}

impl Mock {
    pub fn new(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let shared = Arc::new((answer, mock.log.clone()));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let Some(request) = read(&stream) else { return };
                    shared.1.lock().unwrap().push(request.clone());
                    let (head, body) = shared.0(&request);
                    let body = if request.head.starts_with("HEAD") { &[][..] } else { &body };
                    let _ = stream.write_all(
                        &[format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").as_bytes(), body]
                            .concat(),
                    );
                });
            }
        });
        mock
    }

    /// The requests since it was last asked.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    /// Of those, the ones with a body.
    pub fn posts(&self) -> Vec<Request> {
        self.take().into_iter().filter(|request| !request.body.is_null()).collect()
    }
}

pub fn reply(status: &str, body: Value) -> Response {
    (status.into(), body.to_string().into())
}
