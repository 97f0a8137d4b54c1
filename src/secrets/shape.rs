//! Telling a secret from ordinary text by its looks.

/// From this length, a text does not turn up by chance.
pub const UNMISTAKABLE: usize = 16;

/// Whether a value is likely to appear in files and output for other reasons than being a secret.
pub fn is_ordinary(value: &str) -> bool {
    let words: Vec<_> = value.split(['-', '_', ' ', '.']).collect();
    let is_phrase = words.len() <= 2 && words.iter().all(|word| is_word(word) || is_number(word));
    (is_phrase && value.len() < UNMISTAKABLE) || is_path(value)
}

/// Whether it could be in a dictionary, or be a product's name.
pub fn is_word(text: &str) -> bool {
    let is_one_case = text.chars().skip(1).all(char::is_lowercase) || text.chars().all(char::is_uppercase);
    let consonants = text.split(|c: char| !c.is_ascii() || "aeiouyAEIOUY".contains(c));
    (1..UNMISTAKABLE).contains(&text.chars().count())
        && text.chars().all(char::is_alphabetic)
        && is_one_case
        && consonants.map(str::len).all(|run| run <= 4)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_path(value: &str) -> bool {
    const EXTENSIONS: [&str; 10] = ["json", "pem", "key", "crt", "p12", "p8", "txt", "yml", "yaml", "jks"];
    // A key in base64 may start with a slash too.
    let is_base64 = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let is_absolute = value.starts_with('/') && !(is_base64 && is_random(&value.replace('/', "")));
    let is_file = value.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension));
    is_absolute
        || ["~/", "./", "../", "$HOME/"].iter().any(|start| value.starts_with(start))
        || (is_file && !value.contains("://"))
}

/// Whether it holds a long run that changes between digits, capitals and small letters as no words do.
pub fn is_random(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let changes = run.as_bytes().windows(2).filter(|pair| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        });
        run.len() >= 12 && changes.count() * 5 >= run.len()
    })
}

/// Whether its own form says that it is a key, whatever holds it.
pub fn is_known_key(value: &str) -> bool {
    const STARTS: [&str; 14] = [
        "ghp_",
        "gho_",
        "ghs_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "xoxp-",
        "xapp-",
        "syt_",
        "sk-",
        "sk_live_",
        "hf_",
        "pypi-",
        "AIza",
    ];
    let is_token =
        value.len() >= 24 && STARTS.iter().any(|start| value.starts_with(start)) && is_random(value);
    is_token || value.contains("PRIVATE KEY-----")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_numbers_and_paths_are_ordinary() {
        let ordinary = "postgres postgresql Password DISABLED rabbitmq change-me access_token 86400000 contraseña \
                        /run/secrets/db ~/.ssh/id_ed25519 /Users/Kim/Documents/Work2 keys/service-account.json";
        ordinary.split(' ').for_each(|value| assert!(is_ordinary(value), "{value}"));
        let secret = "hunter2hunter2 Tr0ub4dor&3 xkqjzvbwpl correcthorsebatterystaple correct-horse-battery \
                      4111111111111111 /JalrXUtnFEMI/K7MDENG/bPxRf3iCY9z2KEY aBcDeFgH";
        secret.split(' ').for_each(|value| assert!(!is_ordinary(value), "{value}"));
    }
}
