<!-- A game with one of everything, for the tests to run. -->
<schema name="proving">
  <entity name="Player">
    <vector name="position" min="-200 -10 -200" max="200 10 200" precision="0.01"/>
    <int name="score" min="0" max="1000"/>
    <string name="name" max="24"/>
    <int name="ammo" min="0" max="255" audience="team"/>
    <ulong name="secret" audience="owner"/>
  </entity>
  <entity name="Wolf">
    <int name="hp" min="0" max="100"/>
    <bool name="angry"/>
    <float name="speed" min="0" max="10" precision="0.1"/>
    <rotation name="facing" precision="0.001"/>
  </entity>
  <entity name="Bat"/>
  <entity name="Board" everywhere="true"><int name="round" min="0" max="99"/></entity>
  <entity name="Marker" audience="team"/>
  <entity name="Note" audience="owner"/>
  <enum name="Ore"><value name="Iron"/><value name="Gold" number="7"/></enum>
  <entity name="Crate">
    <motion name="position" max-speed="20"/>
    <spin name="turn" precision="0.01" max-speed="10"/>
    <enum name="ore" type="Ore"/>
    <sbyte name="tilt"/>
    <uint name="serial"/>
    <long name="debt" min="-5000000000" max="-4000000000"/>
    <vector name="size" min="0" max="8" precision="0.5"/>
    <player name="finder"/>
    <entity name="guard"/>
  </entity>

  <packet name="Ordered"><uint name="number"/><bytes name="padding" max="1048592"/></packet>
  <packet name="Unordered" channel="unordered"><uint name="number"/><bytes name="padding" max="1048592"/></packet>
  <packet name="Newest" channel="newest"><uint name="number"/></packet>
  <packet name="Unreliable" channel="unreliable"><uint name="number"/></packet>
  <packet name="S_About"><entity name="entity"/></packet>
  <call name="Double" to="either"><uint name="number"/><result><ulong name="twice"/></result></call>
</schema>
