<!-- The first version of the game in RaidTests.cs. -->
<schema name="raid">
  <struct name="Stack"><ushort name="item"/></struct>
  <entity name="Player">
    <rotation name="facing"/>
    <parent name="deck"/>
    <list name="bag" max="200" audience="owner"><struct type="Stack"/></list>
  </entity>
  <entity name="Deck"><map name="cargo" max="8"><string name="name" max="8"/><byte/></map></entity>
  <entity name="Bolt">
    <motion name="position" max-speed="50"/>
    <ushort name="key"/>
    <list name="runes" max="2"><byte/></list>
  </entity>
  <packet name="C_Steer"><sbyte name="walk"/><ushort name="shot"/></packet>
</schema>
