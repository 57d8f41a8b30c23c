use roomcast::schema::Definition;

fn parse(body: &str) -> Result<Definition, String> {
    let text = format!(r#"<schema name="game"><struct name="S"><byte name="n"/></struct>{body}</schema>"#);
    Definition::parse("game.xml", text.as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn a_saved_player_keeps_every_field_except_its_position_and_those_that_opt_out() {
    let player =
        r#"<entity name="Player" SAVED="True"><byte name="a"/><byte name="b" saved="false"/></entity>"#;
    let schema = parse(player).unwrap().schema();
    assert_eq!(
        Vec::from_iter(schema.kinds[0].fields.iter().map(|field| field.is_saved)),
        [false, true, false]
    );
    assert!(schema.saves_anything() && !schema.saves_rooms);
    assert!(parse(r#"<room saved="true"/>"#).unwrap().schema().saves_rooms);
    assert!(!parse("<room/>").unwrap().schema().saves_anything());
}

#[test]
fn what_cannot_be_saved_is_a_mistake() {
    for (body, cause) in [
        (
            r#"<entity name="Player" saved="true"><player name="friend"/></entity>"#,
            "the id in it means nothing",
        ),
        (
            r#"<entity name="Player"><map name="m" max="1" saved="true"><byte name="k"/><entity name="v"/></map></entity>"#,
            "the id in it means nothing",
        ),
        (r#"<entity name="Box"><byte name="n" saved="true"/></entity>"#, "its entity is not"),
        (
            r#"<entity name="Box" saved="true"><vector name="position" saved="false"/></entity>"#,
            "keeps its position",
        ),
        (r#"<entity name="Box" saved="yes"/>"#, "`yes`"),
        (r#"<room state="T"/>"#, "unknown struct `T`"),
        (r#"<packet name="P"><byte name="n" saved="true"/></packet>"#, "`saved`"),
    ] {
        let error = parse(body).unwrap_err();
        assert!(error.contains(cause), "{body}: {error}");
    }
}

#[test]
fn to_stop_saving_something_is_a_breaking_change() {
    let saved = r#"<room state="S"/><entity name="Player"><byte name="n" saved="true"/></entity><entity name="Box" saved="true"/>"#;
    let saved = parse(saved).unwrap();
    let plain = parse(r#"<entity name="Player"><byte name="n"/></entity><entity name="Box"/>"#).unwrap();
    assert_eq!(saved.breaking_changes(&plain), [""; 0]);
    assert_eq!(
        plain.breaking_changes(&saved),
        [
            "the field `Player.n` is no longer saved",
            "the entity `Box` is no longer saved",
            "the room's saved state is no longer `S`"
        ]
    );
}
