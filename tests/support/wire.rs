//! The network between a laptop and its server, which a test can cut, or make swallow what it carries.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone)]
pub struct Wire {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    open: Vec<TcpStream>,
    is_down: bool,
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

    pub fn has_sprung(&self) -> bool {
        self.state.lock().unwrap().trap.is_none()
    }

    fn join(&self, near: TcpStream, server: u16) {
        let mut state = self.state.lock().unwrap();
        let Some(far) = (!state.is_down).then(|| TcpStream::connect(("127.0.0.1", server)).ok()).flatten()
        else {
            return;
        };
        for (from, to) in [(&near, &far), (&far, &near)] {
            let (wire, from, to) = (self.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
            to.set_nodelay(true).unwrap();
            thread::spawn(move || wire.carry(from, to));
        }
        state.open.extend([near, far]);
    }

    fn carry(&self, mut from: TcpStream, mut to: TcpStream) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            let is_in = |trap: &mut String| String::from_utf8_lossy(bytes).contains(&**trap);
            if self.state.lock().unwrap().trap.take_if(is_in).is_some() {
                let lasts = self.state.lock().unwrap().trap_lasts;
                self.set_down(lasts);
                return self.cut();
            }
            if to.write_all(bytes).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    }
}
