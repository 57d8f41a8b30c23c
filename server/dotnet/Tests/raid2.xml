<!-- The second version of the game in RaidTests.cs. -->
<schema name="raid" version="2">
  <struct name="Stack"><bool name="bound"/><ushort name="item"/></struct>
  <entity name="Player">
    <byte name="level" default="3"/>
    <rotation name="facing"/>
    <parent name="deck"/>
    <list name="bag" max="200" audience="owner"><struct type="Stack"/></list>
  </entity>
  <entity name="Trap"/>
  <entity name="Deck"><map name="cargo" max="8"><string name="name" max="8"/><byte/></map></entity>
  <entity name="Bolt">
    <motion name="position" max-speed="50"/>
    <bool name="burning"/>
    <ushort name="key"/>
    <list name="runes" max="2"><byte/></list>
  </entity>
  <packet name="C_Steer"><bool name="sprint"/><sbyte name="walk"/><ushort name="shot"/></packet>
</schema>
