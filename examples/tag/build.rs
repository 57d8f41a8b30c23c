fn main() -> Result<(), roomcast::schema::Error> {
    roomcast::schema::build("tag.xml")?;
    Ok(())
}
