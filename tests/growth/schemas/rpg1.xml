<!-- The first of three versions of one game. -->
<schema name="rpg">
  <enum name="Gem"><value name="Ruby"/><value name="Opal"/></enum>
  <struct name="Stack"><enum name="gem" type="Gem"/><ushort name="count" max="999"/></struct>
  <struct name="Stamina"><byte name="left"/></struct>

  <entity name="Player">
    <ushort name="hp" max="1000"/>
    <enum name="charm" type="Gem" write="owner"/>
    <list name="bag" max="200" audience="owner"><struct type="Stack"/></list>
  </entity>
  <entity name="Wolf" spawn="client" ownership="transferable">
    <byte name="rage" write="owner"/>
    <map name="loot" max="8"><enum name="gem" type="Gem"/><byte/></map>
  </entity>

  <packet name="C_Say"><string name="text" max="50"/></packet>
  <packet name="S_Said"><player name="by"/><string name="text" max="50"/></packet>
  <packet name="Wave" relay="others"><byte name="times"/></packet>
  <packet name="C_Walk"><sbyte name="x"/></packet>
  <call name="Buy"><enum name="gem" type="Gem"/><result><uint name="price"/></result></call>
  <call name="Pick" to="client"><result><enum name="gem" type="Gem"/></result></call>
</schema>
