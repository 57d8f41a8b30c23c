<!-- The third version. -->
<schema name="rpg" version="3">
  <enum name="Gem">
    <value name="Ruby"/><value name="Opal"/>
    <value name="Jade" fallback="Opal"/><value name="Onyx" number="-5"/>
    <value name="Pearl" number="40" fallback="Jade"/>
  </enum>
  <struct name="Stack"><bool name="bound" default="true"/><enum name="gem" type="Gem"/><ushort name="count" max="999"/></struct>
  <struct name="Stamina"><bool name="resting"/><byte name="left"/></struct>

  <entity name="Player">
    <float name="speed" min="0" max="10" precision="0.5" default="4.5" audience="owner" write="owner"/>
    <map name="quests" max="8" audience="owner"><ushort name="id"/><byte name="step"/><bool name="done"/></map>
    <byte name="level" min="1" max="99" default="7"/>
    <uint name="mana" audience="team" default="50"/>
    <ushort name="hp" max="1000"/>
    <enum name="charm" type="Gem" write="owner"/>
    <list name="titles" max="4"><string max="20"/></list>
    <list name="bag" max="200" audience="owner"><struct type="Stack"/></list>
  </entity>
  <entity name="Boat" spawn="client"/>
  <entity name="Chest" spawn="client"><bool name="open"/></entity>
  <entity name="Wolf" spawn="client" ownership="transferable">
    <string name="nickname" max="8" default="Rex" write="owner"/>
    <byte name="rage" write="owner"/>
    <map name="loot" max="8"><enum name="gem" type="Gem"/><byte/></map>
  </entity>

  <packet name="C_Dance"/>
  <packet name="S_Weather"><bool name="rain"/></packet>
  <packet name="C_Say"><byte name="volume" default="3"/><string name="text" max="50"/></packet>
  <packet name="S_Said"><byte name="volume" default="3"/><player name="to" optional="true"/><player name="by"/><string name="text" max="50"/></packet>
  <packet name="Wave" relay="others"><bool name="left"/><byte name="times"/></packet>
  <packet name="C_Walk"><bool name="sprint"/><sbyte name="x"/></packet>
  <call name="Craft"/>
  <call name="Ping" to="client"/>
  <call name="Buy"><enum name="gem" type="Gem"/><byte name="count" default="1"/><result><bool name="sale"/><uint name="price"/></result></call>
  <call name="Pick" to="client"><result><string name="why" default="habit"/><enum name="gem" type="Gem"/></result></call>
</schema>
