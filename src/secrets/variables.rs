//! Which environment variables hold a credential.

use std::ffi::OsString;
use std::sync::LazyLock;

use regex::Regex;

use super::{mask, shape};

/// Anywhere in a name.
const WORDS: &str = "KEY KEYS PAT CREDENTIAL CREDENTIALS CREDS SECRETS MNEMONIC";
/// At the end of any word, as in `PGPASSWORD` and `_authToken`.
const WORD_ENDINGS: &str = "PASSWORD PASSWD PASSPHRASE TOKEN SECRET APIKEY ACCESSKEY SECRETKEY PRIVATEKEY";
/// At the end of a name. `AUTH` elsewhere is mostly a setting, as in `SSH_AUTH_SOCK`.
const NAME_ENDINGS: &str = "PASS PW SSHPASS PGPASS DBPASS AUTH AUTHORIZATION AUTH_CONFIG DSN JWT BEARER COOKIE \
                            SALT WEBHOOK WEBHOOK_URL CONNECTION_STRING BW_SESSION";
/// A name that ends so describes a secret, as `TOKEN_URL` and `KEY_NAME` do, and mostly holds none.
const DESCRIPTIONS: &str = "PATH FILE DIR URL URI ENDPOINT HOST NAME USER USERNAME TYPE HEADER PREFIX REGION \
                            BACKEND PROVIDER ALGORITHM COMMAND CMD TTL EXPIRY TIMEOUT LENGTH ENABLED";
/// Before `KEY`, these make it a name for data, as in `SORT_KEY`.
const KINDS_OF_KEY: &str = "PROJECT PARTITION SORT RANGE PRIMARY FOREIGN CACHE ROUTING S3 OBJECT FILE ISSUE SPACE \
                            FLAG METRIC QUEUE LOCK IDEMPOTENCY PUBLIC";
/// A name that ends so says what something is called. A password that repeats it is a placeholder.
const LABELS: &str = "USER USERNAME NAME DB DATABASE HOST PGUSER PGDATABASE";
/// Nothing runs without these.
const ESSENTIAL: &str = "PATH HOME PWD OLDPWD SHELL USER LOGNAME LANG TERM TMPDIR";

/// The secret in a URL's `user:password@`, in a parameter, or in the path of a chat's webhook.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"://[^/ :@]*:([^/ ]+)@",
        r"://([0-9a-zA-Z_-]{20,})@",
        r"(?:^|[?&; ])(?i-u:password|pwd|(?:access_|auth_?)?token|secret|api_?key|accountkey|sig)=([^&; ]+)",
        r"(?:hooks\.slack\.com/services|/api/webhooks|/webhookb2)/([^ ]+)",
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn normalise(name: &str) -> String {
    name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn ends_with_any(name: &str, endings: &str) -> bool {
    let mut starts = endings.split(' ').filter_map(|ending| name.strip_suffix(ending));
    starts.any(|start| start.is_empty() || start.ends_with('_'))
}

/// Whether the name of a variable, a header or a parameter suggests a credential.
pub fn is_secret_name(name: &str) -> bool {
    let name = normalise(name);
    let is_secret =
        |word: &str| is_among(word, WORDS) || WORD_ENDINGS.split(' ').any(|ending| word.ends_with(ending));
    // `DB_PASS_2` is a password as `DB_PASS` is.
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    name.split('_').any(is_secret)
        || ends_with_any(unnumbered, NAME_ENDINGS)
        || name.starts_with("OP_SESSION_")
}

/// `MYSQL_PWD` is a password, and `DIRENV_PWD` a folder.
fn is_named_as_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) || (normalise(name).ends_with("_PWD") && !shape::is_path(value))
}

fn embedded(value: &str) -> impl Iterator<Item = &str> {
    // Most values need no pattern, which takes time to compile.
    let found = (value.contains("://") || value.contains([';', ' ']) && value.contains('='))
        .then(|| EMBEDDED.captures_iter(value));
    found.into_iter().flatten().filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.as_str()))
}

/// The parts of these variables' values that may be secret.
pub fn secrets_among<'a>(variables: &[(&str, &'a str)]) -> Vec<&'a str> {
    let is_label = |name: &str| ends_with_any(&normalise(name), LABELS) && !is_secret_name(name);
    let labels: Vec<_> =
        variables.iter().filter(|(name, _)| is_label(name)).map(|(_, value)| value.trim()).collect();
    let mut secrets: Vec<_> =
        variables.iter().flat_map(|(name, value)| secrets_in(name, value.trim())).collect();
    secrets.retain(|secret| !labels.contains(secret) || shape::is_random(secret));
    secrets
}

fn names_data(name: &str) -> bool {
    name.strip_suffix("_KEY").is_some_and(|kind| ends_with_any(kind, KINDS_OF_KEY))
}

fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let mut secrets: Vec<_> = embedded(value).collect();
    let is_description = ends_with_any(&normalise(name), DESCRIPTIONS)
        || names_data(&normalise(name))
        || value.contains("://");
    let is_secret = is_named_as_secret(name, value) && (!is_description || shape::is_random(value));
    if secrets.is_empty() && (is_secret || shape::is_known_key(value)) && !is_git_setting_name(name) {
        secrets.push(value);
    }
    // As in `postgres://shop:shop@db/shop`.
    let is_repeated =
        |secret: &str| value.split([':', '/', '@', '?']).filter(|part| *part == secret).count() > 1;
    secrets.retain(|secret| !is_repeated(secret) || shape::is_random(secret));
    secrets
}

fn is_git_setting_name(name: &str) -> bool {
    name.starts_with("GIT_CONFIG_KEY_")
}

fn is_credential(name: &str, value: &str) -> bool {
    // A proxy's password stays, since nothing reaches the network without it. It is masked all the same.
    let is_needed = is_among(name, ESSENTIAL) || ends_with_any(&normalise(name), "PROXY");
    !is_needed
        && ((is_named_as_secret(name, value) && !is_git_setting_name(name))
            || embedded(value).next().is_some()
            || shape::is_known_key(value)
            || (mask(value) != value && !shape::is_path(value)))
}

/// The names of the variables that a command does not get.
pub fn credential_variables(environment: impl Iterator<Item = (OsString, OsString)>) -> Vec<OsString> {
    let credentials =
        environment.filter(|(name, value)| is_credential(&name.to_string_lossy(), &value.to_string_lossy()));
    let mut names: Vec<_> = credentials.map(|(name, _)| name).collect();
    // Git refuses to start if one of its numbered settings is missing.
    if names.iter().any(|name| name.to_string_lossy().starts_with("GIT_CONFIG_")) {
        names.push("GIT_CONFIG_COUNT".into());
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
        text.split_whitespace().map(|pair| pair.split_once('=').unwrap())
    }

    #[test]
    fn credentials_are_known_by_name_or_by_value() {
        let removed = "DB_PASS=x DB_PASS_2=x GITHUB_PAT=x MYSQL_PWD=x PGPASSWORD=x SENTRY_DSN=x SSHPASS=x \
            npm_config__authToken=x npm_config__auth=x SLACK_WEBHOOK_URL=x GPG_PASSPHRASE=x NGROK_AUTHTOKEN=x \
            DATABASE_URL=postgres://app:app@db/app CACHE=redis://:x@cache ALERTS=https://chat.test/api/webhooks/1/x \
            DB=Server=db;Password=x; JDBC=jdbc:mysql://db/app?user=a&password=x GH=ghp_a1B2c3D4e5F6g7H8i9J0k1L2";
        pairs(removed).for_each(|(name, value)| assert!(is_credential(name, value), "{name}"));
        let kept = "PWD=/a OLDPWD=/a PATH=/bin DIRENV_PWD=/a XAUTHORITY=/a SSH_AUTH_SOCK=/a GIT_ASKPASS=/a \
            GIT_AUTHOR_NAME=Kim PYTHONPATH=/a COMPASS=x PROXY_BYPASS=x MAX_TOKENS=9 TOKENIZERS_PARALLELISM=false \
            KEYBOARD=us GIT_CONFIG_KEY_0=user.name DATABASE_URL=postgres://app@db:5432/app REMOTE=ssh://git@host/a \
            https_proxy=http://kim:x@proxy:3128 REGISTRY=http://npm.test:4873/@scope XDG_SESSION_ID=2";
        pairs(kept).for_each(|(name, value)| assert!(!is_credential(name, value), "{name}"));
    }

    #[test]
    fn only_what_looks_secret_is_masked() {
        let ordinary = "TOKEN_URL=https://auth.test/oauth/token API_KEY_HEADER=X-Custom-Api-Key KEY_REGION=eu-central-1 \
            DATABASE_URL=postgres://postgres:postgres@db/app APP_DSN=sqlite:///data/app.db COLOUR=a1b2c3d4e5f6 \
            SHOP_URL=postgres://my_shop_api:my_shop_api@db/shop DB_USER=acme_web_app DB_PASS=acme_web_app \
            SONAR_PROJECT_KEY=acme_billing-service PARTITION_KEY=customerId S3_KEY=reports/2024/summary.csv";
        let secrets = secrets_among(&pairs(ordinary).collect::<Vec<_>>());
        assert!(secrets.iter().copied().all(shape::is_ordinary), "{secrets:?}");
        assert_eq!(secrets_in("S3_KEY", "AKIA4X7Q2M9ZP3L8K1TB").len(), 1);
        assert_eq!(secrets_in("DATABASE_URL", "postgres://app:s3cr3t-Pw@db/app"), ["s3cr3t-Pw"]);
    }
}
