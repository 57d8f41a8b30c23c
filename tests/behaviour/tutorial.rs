//! The tutorial shows the crate in `examples/tag`, which CI builds and tests.

use std::collections::BTreeMap;
use std::fs::read_to_string;

const FILES: [&str; 7] =
    ["build.rs", "game.xml", "src/bin/client.rs", "src/bot.rs", "src/lib.rs", "src/main.rs", "tests/game.rs"];

fn example(file: &str) -> String {
    read_to_string(format!("examples/tag/{file}")).unwrap().replace('\r', "")
}

#[test]
fn the_tutorials_code_is_the_whole_of_the_compiled_example() {
    let page = read_to_string("docs/tutorial.md").unwrap().replace('\r', "");
    let mut shown = BTreeMap::<&str, Vec<&str>>::new();
    let pieces: Vec<_> = page.split("```").collect();
    for [text, block] in pieces.as_chunks().0 {
        let (language, code) = block.split_once('\n').unwrap();
        match text.strip_suffix(" -->\n").and_then(|text| text.rsplit_once("<!-- ")) {
            Some((_, file)) => shown.entry(file).or_default().push(code),
            None => assert_eq!(language, "sh", "a comment above it must name the file of:\n{code}"),
        }
    }
    assert!(shown.keys().eq(&FILES));
    for (file, blocks) in shown {
        assert_eq!(blocks.join("\n"), example(file), "{file}");
    }
}

#[test]
fn the_tutorials_server_is_at_most_60_lines() {
    assert!((example("src/lib.rs") + &example("src/main.rs")).lines().count() <= 60);
}
