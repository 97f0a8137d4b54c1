//! A network namespace that holds only a loopback interface of its own.

use std::ffi::CStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::sync::Arc;

use libc::{CLONE_NEWNET, CLONE_NEWUSER, c_int};
use rustix::fs::{Mode, OFlags};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::process::{getegid, geteuid};
use tokio::net::TcpSocket;

use super::linux::check;

/// It lasts while this value, a process or a socket is in it.
pub struct Namespace {
    network: OwnedFd,
    /// The user namespace that owns it.
    user: OwnedFd,
}

impl Namespace {
    /// Fails where the system forbids it, as Docker and Ubuntu's AppArmor do.
    pub fn new() -> io::Result<Namespace> {
        let ids = IdMaps::current();
        let network = from_child(move || {
            ids.unshare(CLONE_NEWNET)?;
            start_loopback()?;
            Ok(rustix::fs::open(c"/proc/self/ns/net", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
        })?;
        // SAFETY: the request takes no argument, and gives a new descriptor that nothing else owns.
        let user = unsafe {
            let user = libc::ioctl(network.as_raw_fd(), libc::NS_GET_USERNS);
            check(user)?;
            OwnedFd::from_raw_fd(user)
        };
        Ok(Namespace { network, user })
    }

    /// Only for a child between fork and exec.
    pub(super) fn enter(&self) -> io::Result<()> {
        // SAFETY: the call takes numbers alone.
        let join = |namespace: &OwnedFd, kind| check(unsafe { libc::setns(namespace.as_raw_fd(), kind) });
        join(&self.network, CLONE_NEWNET).or_else(|_| {
            join(&self.user, CLONE_NEWUSER)?;
            join(&self.network, CLONE_NEWNET)
        })
    }

    /// A socket stays in the namespace where it was made, whichever process then binds or connects it.
    pub async fn socket(self: &Arc<Self>, ipv6: bool) -> io::Result<TcpSocket> {
        let namespace = self.clone();
        let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
        let make = move || {
            namespace.enter()?;
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            Ok(rustix::net::socket_with(family, SocketType::STREAM, flags, None)?)
        };
        let socket = tokio::task::spawn_blocking(move || from_child(make)).await??;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }
}

/// Prepared beforehand, since nothing may be allocated after a fork.
#[derive(Clone)]
pub(super) struct IdMaps {
    user: String,
    group: String,
}

impl IdMaps {
    pub fn current() -> IdMaps {
        IdMaps {
            user: format!("{0} {0} 1", geteuid().as_raw()),
            group: format!("{0} {0} 1", getegid().as_raw()),
        }
    }

    /// An ordinary user first needs a user namespace, in which they keep their ids.
    pub fn unshare(&self, kind: c_int) -> io::Result<()> {
        // SAFETY: the call takes flags alone.
        let unshare = |flags| check(unsafe { libc::unshare(flags) });
        unshare(kind).or_else(|_| {
            unshare(CLONE_NEWUSER | kind)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.user)?;
            write(c"/proc/self/gid_map", &self.group)
        })
    }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}

fn start_loopback() -> io::Result<()> {
    let socket =
        rustix::net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: zeros are a valid `ifreq`, which is what the request reads.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request))
    }
}

/// Has a child open a descriptor and send it back: a process with threads cannot change its user
/// namespace. `open` may only make system calls.
fn from_child(open: impl Fn() -> io::Result<OwnedFd> + Send + Sync + 'static) -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixDatagram::pair()?;
    let mut child = std::process::Command::new("/bin/sh");
    // SAFETY: between fork and exec the closure only makes system calls.
    unsafe { child.pre_exec(move || send(&theirs, &open()?)) };
    child.args(["-c", ":"]).env_clear().status()?;
    receive(&ours)
}

fn send(channel: &UnixDatagram, descriptor: &OwnedFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive(channel: &UnixDatagram) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.ok_or_else(|| io::Error::other("no descriptor arrived"))
}
