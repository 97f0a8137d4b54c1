//! An HTTP server on a free loopback port, for tests that are not async themselves.

use std::sync::LazyLock;

use axum::serve::ListenerExt;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Server {
    pub url: String,
    task: JoinHandle<()>,
}

impl Server {
    pub fn start(router: axum::Router) -> Server {
        let _inside = RUNTIME.enter();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let listener = socket.listen(4096).unwrap().tap_io(|stream| drop(stream.set_nodelay(true)));
        let router = router.layer(axum::extract::DefaultBodyLimit::disable());
        Server { url, task: RUNTIME.spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
