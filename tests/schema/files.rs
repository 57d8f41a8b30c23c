//! A schema gives the same code in every supported encoding, and its fingerprint depends only on the wire
//! format.

use roomcast::schema::Definition;

use crate::{fixture, mistakes_in, parse};

const CLASSIC: &str = include_str!("fixtures/classic.xml");

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn euc_kr(text: &str) -> Vec<u8> {
    encoding_rs::EUC_KR.encode(text).0.into()
}

#[test]
fn the_classic_list_gives_the_same_code_however_it_is_saved() {
    let windows = CLASSIC.replace('\n', "\r\n");
    let declared = |encoding: &str| format!("<?xml version=\"1.0\" encoding=\"{encoding}\" ?>\r\n{windows}");
    let variants = [
        format!("\u{feff}{windows}").into_bytes(),
        CLASSIC.replace('\n', "\r").into_bytes(),
        format!("<!DOCTYPE PDL>\n<PDL version='2.0'>{CLASSIC}</PDL>").into_bytes(),
        format!("<packet>{CLASSIC}</packet>").into_bytes(),
        CLASSIC.replace("packet", "Packet").replace("<int name", "<INT Name").into_bytes(),
        utf16(&format!("\u{feff}{}", declared("utf-16")), u16::to_le_bytes),
        utf16(&format!("\u{feff}{windows}"), u16::to_be_bytes),
        euc_kr(&declared("EUC-KR")),
        euc_kr(&declared("CP949")),
        declared("EUC-KR").into_bytes(),
    ];
    let expected = fixture("classic").rust();
    for (i, bytes) in variants.iter().enumerate() {
        assert!(Definition::parse("classic.xml", bytes).unwrap().rust() == expected, "variant {i}");
    }
}

#[test]
fn an_encoding_that_cannot_be_read_is_named() {
    let utf32 = format!("\u{feff}{CLASSIC}").chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    for (bytes, cause) in [
        (utf16(CLASSIC, u16::to_le_bytes), "UTF-16 without a byte-order mark"),
        (utf16(CLASSIC, u16::to_be_bytes), "UTF-16 without a byte-order mark"),
        (utf32, "UTF-32"),
        (euc_kr("<packet name='C_채팅'/>"), "not UTF-8"),
        (euc_kr("<?xml version='1.0' encoding='klingon'?><packet name='C_채팅'/>"), "klingon"),
    ] {
        let error = Definition::parse("game.xml", &bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn stray_text_is_skipped() {
    let clean = "<PDL><packet name='C_Say'><string name='text'/></packet></PDL>";
    for (place, text) in [
        ("<packet", "<!-- chat -->>\n"),
        ("<string", "what's typed; 1 = yes"),
        ("</PDL>", "<![CDATA[ later ]]>"),
        ("<PDL>", "// the packets\n"),
    ] {
        let stray = clean.replace(place, &format!("{text}{place}"));
        assert!(parse(&stray).rust() == parse(clean).rust(), "{stray}");
    }
}

#[test]
fn hangul_names_survive_euc_kr() {
    let text = "<?xml version='1.0' encoding='euc-kr'?><packet name='C_채팅'><string name='내용'/></packet>";
    assert!(Definition::parse("game.xml", &euc_kr(text)).unwrap().rust().contains("pub 내용: &'a str"));
}

#[test]
fn an_undeclared_encoding_is_named_as_the_cause() {
    let message = mistakes_in(euc_kr(CLASSIC));
    assert!(message.starts_with("game.xml:1:6: the bytes here are not UTF-8; save"), "{message}");
}

#[test]
fn the_fingerprint_is_pinned() {
    assert_eq!(fixture("everything").fingerprint(), 0x94bc_c7ed_fb88_8581);
}

#[test]
fn the_fingerprint_changes_with_the_wire_and_with_nothing_else() {
    let text = include_str!("fixtures/everything.xml");
    let changes = |(from, to): (&str, &str)| {
        assert!(text.contains(from), "{from}");
        parse(&text.replace(from, to)).fingerprint() != fixture("everything").fingerprint()
    };
    for edit in [
        (" name=\"everything\"", ""),
        ("Every type", "모두"),
        ("Tagged", "Other"),
        ("1500", "9"),
        ("0.05", "5e-2"),
    ] {
        assert!(!changes(edit), "{edit:?}");
    }
    for edit in [
        ("<byte name=\"a\"/>", "<sbyte name=\"a\"/>"),
        ("name=\"a\"", "name=\"z\""),
        ("max=\"13\"", "max=\"14\""),
        ("50 20 50", "50 21 50"),
        ("\"newest\"", "\"unreliable\""),
        ("audience=\"owner\"", "audience=\"team\""),
        ("number=\"9\"", "number=\"8\""),
        ("<result><bool/>", "<result><int/>"),
        (" everywhere=\"true\"", ""),
        (" to=\"client\"", ""),
        ("max-speed=\"3\"", "max-speed=\"4\""),
    ] {
        assert!(changes(edit), "{edit:?}");
    }
}
