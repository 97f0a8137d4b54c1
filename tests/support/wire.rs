//! The network between a laptop and its server, which a test can cut, slow down, or make swallow what it carries.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone)]
pub struct Wire {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    open: Vec<TcpStream>,
    is_down: bool,
    round_trip: Duration,
    /// What holds this text is lost, and the wire is cut. It happens once.
    trap: Option<String>,
    trap_lasts: bool,
}

impl Wire {
    pub fn to(server: u16) -> Wire {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, state) = (listener.local_addr().unwrap().port(), Arc::default());
        let wire = Wire { port, state };
        let accepting = wire.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|near| accepting.join(near, server)));
        wire
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Bytes take half of it in each direction, and a new connection takes one more for its handshake.
    pub fn set_round_trip(&self, round_trip: Duration) {
        self.state.lock().unwrap().round_trip = round_trip;
    }

    /// Breaks every connection. New ones work.
    pub fn cut(&self) {
        self.state.lock().unwrap().open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    pub fn set_down(&self, is_down: bool) {
        self.state.lock().unwrap().is_down = is_down;
        if is_down {
            self.cut();
        }
    }

    /// Cuts the wire in place of carrying the next bytes that hold `text`, in either direction.
    pub fn cut_at(&self, text: &str) {
        self.state.lock().unwrap().trap = Some(text.into());
    }

    /// The same, and it stays down.
    pub fn go_down_at(&self, text: &str) {
        self.state.lock().unwrap().trap_lasts = true;
        self.cut_at(text);
    }

    pub fn disarm(&self) {
        self.state.lock().unwrap().trap = None;
    }

    pub fn has_sprung(&self) -> bool {
        self.state.lock().unwrap().trap.is_none()
    }

    fn join(&self, near: TcpStream, server: u16) {
        let mut state = self.state.lock().unwrap();
        let Some(far) = (!state.is_down).then(|| TcpStream::connect(("127.0.0.1", server)).ok()).flatten()
        else {
            return;
        };
        let opens = Instant::now() + state.round_trip;
        for (from, to) in [(&near, &far), (&far, &near)] {
            let (wire, from, to) = (self.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
            to.set_nodelay(true).unwrap();
            thread::spawn(move || wire.carry(from, to, opens));
        }
        state.open.extend([near, far]);
    }

    fn carry(&self, mut from: TcpStream, to: TcpStream, opens: Instant) {
        let (under_way, arriving) = mpsc::channel();
        thread::spawn(move || deliver(arriving, to));
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let (bytes, mut state) = (&buffer[..length], self.state.lock().unwrap());
            let is_in = |trap: &mut String| String::from_utf8_lossy(bytes).contains(&**trap);
            if state.trap.take_if(is_in).is_some() {
                state.is_down |= state.trap_lasts;
                drop(state);
                return self.cut();
            }
            if under_way.send((opens.max(Instant::now()) + state.round_trip / 2, bytes.to_vec())).is_err() {
                break;
            }
        }
    }
}

/// Apart from the reading, so that the delays of bytes that follow each other do not add up.
fn deliver(arriving: mpsc::Receiver<(Instant, Vec<u8>)>, mut to: TcpStream) {
    for (due, bytes) in arriving {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        if to.write_all(&bytes).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both).ok();
}
