fn main() -> Result<(), roomcast_schema::Error> {
    roomcast_schema::build("game.xml")?;
    Ok(())
}
