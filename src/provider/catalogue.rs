//! The built-in table of models, which `scripts/catalogue.py` writes.

use crate::domain::{ModelInfo, Prices, Pricing};

const TABLE: &str = include_str!("catalogue.tsv");

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub info: ModelInfo,
    /// It takes tools only in the Responses format.
    pub needs_responses: bool,
}

/// A blank row if the model is not in the table. `vendor` is the name of a preset.
pub fn find(vendor: &str, model: &str) -> Row {
    let start = format!("\n{vendor}/{model}\t");
    TABLE.split_once(&start).and_then(|(_, rest)| rest.lines().next()).map(parse).unwrap_or_default()
}

/// The columns after the model's name.
fn parse(line: &str) -> Row {
    let mut columns = line.split('\t');
    let [ends, api, window, output_limit, images, tools, usual, long_prompt, long, per_minute] =
        std::array::from_fn(|_| columns.next().unwrap_or_default());
    let yes = |text: &str| (!text.is_empty()).then_some(text == "yes");
    let long = long_prompt.parse().ok().zip(prices(long));
    let info = ModelInfo {
        window: window.parse().ok(),
        output_limit: output_limit.parse().ok(),
        images: yes(images),
        tools: yes(tools),
        pricing: prices(usual).map(|usual| Pricing { usual, long }),
        usd_per_minute: per_minute.parse().ok(),
        ends: ends.parse().ok(),
    };
    Row { info, needs_responses: api == "responses" }
}

fn prices(text: &str) -> Option<Prices> {
    let prices: Vec<f64> = text.split(',').map_while(|price| price.parse().ok()).collect();
    let [input, cached, cache_writes, output] = prices.try_into().ok()?;
    Some(Prices { input, cached, cache_writes, output })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Usage, Usd};
    use crate::provider::PRESETS;

    #[test]
    fn a_row_is_read_whole() {
        let Row { info, needs_responses } =
            parse("2030-01-02\tresponses\t9000\t500\tno\t\t1,0.5,2,4\t100\t2,1,4,8");
        assert!(needs_responses);
        assert_eq!((info.window, info.output_limit), (Some(9000), Some(500)));
        assert_eq!((info.images, info.tools, info.usd_per_minute), (Some(false), None, None));
        assert_eq!(info.ends.unwrap().to_string(), "2030-01-02");
        let cost = |input| info.pricing.unwrap().of(Usage { input, ..Usage::default() });
        assert_eq!([cost(100), cost(101)], [Usd(100_000), Usd(202_000)]);
    }

    /// When this fails, run `scripts/catalogue.py` and give the preset a current model.
    #[test]
    fn each_presets_own_models_have_a_price_and_are_not_retired() {
        let vendors = PRESETS.iter().filter(|preset| TABLE.contains(&format!("\n{}/", preset.vendor())));
        assert!(vendors.clone().count() > 10);
        for preset in vendors {
            for model in preset.model.into_iter().chain(preset.transcriber).chain(preset.speaker) {
                let info = find(preset.vendor(), model).info;
                assert!(info.pricing.is_some() || info.usd_per_minute.is_some(), "{model} has no price");
                assert_eq!(info.retired_on(), None, "{model} is retired");
            }
        }
    }

    #[test]
    fn no_example_names_a_retired_model() {
        let retired: Vec<_> = (TABLE.lines().filter_map(|line| line.split_once('\t')))
            .filter(|(_, columns)| parse(columns).info.retired_on().is_some())
            .map(|(name, _)| name)
            .collect();
        assert!(retired.contains(&"deepseek/deepseek-chat"));
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let docs = root.join("docs").read_dir().unwrap().map(|file| file.unwrap().path());
        for file in docs.chain(["README.md", "bot.toml.example"].map(|name| root.join(name))) {
            let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
            for word in text.split(|c: char| c.is_whitespace() || "`\"',".contains(c)) {
                assert!(!retired.contains(&word.trim_start_matches("openrouter/")), "{word} in {file:?}");
            }
        }
    }
}
