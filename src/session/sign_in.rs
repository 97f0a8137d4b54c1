//! Signing a browser in: a link holds a code, which is traded once for a cookie and a key.
//!
//! A browser needs both. It sends a cookie to every port of a host, so any server on loopback gets that. The key
//! stays with the page's origin, but scripts can read it.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::tokens::{self, hash};
use crate::domain::{Address, Moment, Person, random_hex};
use crate::store::{Db, SignInCode, Token};
use crate::words;

pub const CODE_LASTS: Duration = Duration::from_mins(5);
const OPEN_CODES_A_PERSON: u32 = 5;
/// In hexadecimal, which no chat takes for markup.
const CODE_DIGITS: usize = 32;
/// A browser sends no fragment, so neither a link preview nor a proxy's log gets the code.
const BEFORE_CODE: &str = "/#/sign-in/";

pub struct Browser {
    pub cookie: String,
    pub key: String,
}

/// What asked for a link. A browser that uses the link stays signed in only while that still has access.
#[derive(Clone, Copy)]
pub enum AskedBy<'a> {
    ThisMachine,
    Token(&'a Token),
    Chat(&'a Address),
}

/// [`CODE_LASTS`] in words.
pub fn lifetime() -> String {
    words::count(CODE_LASTS.as_secs() / 60, "minute")
}

/// Gives the code, which is not kept.
pub fn new_code(db: &Db, person: &Person, asked_by: AskedBy) -> Result<String> {
    let mut stored = SignInCode { person: person.clone(), parent: None, chat: None };
    match asked_by {
        AskedBy::ThisMachine => {}
        AskedBy::Token(token) => {
            ensure!(
                db.token_with(&token.hash)?.is_some(),
                "The token was revoked while this was being sent."
            );
            stored.parent = Some(token.hash.clone());
        }
        AskedBy::Chat(chat) => stored.chat = Some(chat.clone()),
    }
    let mut random = [0; CODE_DIGITS / 2];
    getrandom::fill(&mut random)?;
    let code = format!("{:0CODE_DIGITS$x}", u128::from_le_bytes(random));
    db.add_sign_in_code(&hash(&code), &stored, Moment::now() + CODE_LASTS, OPEN_CODES_A_PERSON)?;
    Ok(code)
}

pub fn link(base: &str, code: &str) -> String {
    format!("{}{BEFORE_CODE}{code}", base.trim_end_matches('/'))
}

/// Uses a code up. `None` if it is not open. The sign-ins of the browser's earlier `cookies` end, since the new
/// cookie takes their place.
pub fn redeem(db: &Db, code: &str, cookies: &[String]) -> Result<Option<Browser>> {
    let Some(stored) = db.sign_in_code(&hash(code))? else { return Ok(None) };
    db.delete_sign_in_code(&hash(code))?;
    cookies.iter().try_for_each(|cookie| db.revoke_browser_with(&hash(cookie)))?;
    let cookie = tokens::random()?;
    let key = tokens::random()?;
    while !db.add_browser(&format!("web-{}", random_hex(6)), &stored, &hash(&key), &hash(&cookie))? {}
    Ok(Some(Browser { cookie, key }))
}

fn codes_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.split(BEFORE_CODE).skip(1).filter_map(|rest| rest.get(..CODE_DIGITS));
    starts.filter(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// For what a person sends. A reply quotes the link that it answers, and the model could open that.
pub fn hide_codes(text: &str) -> String {
    codes_in(text).fold(text.to_owned(), |text, code| text.replace(code, "[secret]"))
}

/// For a message in a group, where others may have read a link.
pub fn void_codes_in(db: &Db, text: &str) -> Result<()> {
    codes_in(text).try_for_each(|code| db.delete_sign_in_code(&hash(code)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_code_is_hidden() {
        let link = link("https://example.org/baton/", &"0a".repeat(16));
        assert_eq!(hide_codes(&format!("<{link}>")), "<https://example.org/baton/#/sign-in/[secret]>");
        for text in [
            "/#/sign-in/",
            "/#/sign-in/0a",
            "/#/sign-in/aééééééééééééééééé",
            "/#/sign-in/CODE is how the path of a link ends",
        ] {
            assert_eq!(hide_codes(text), text);
        }
    }
}
