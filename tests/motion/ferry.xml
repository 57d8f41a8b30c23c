<!-- Players ride on a deck, and a cannon on the shore fires at a wall. -->
<schema name="ferry">
  <entity name="Player">
    <parent name="deck"/>
    <byte name="shots"/>
  </entity>
  <entity name="Deck">
    <rotation name="heading"/>
  </entity>
  <!-- A deck that moves by dead reckoning. -->
  <entity name="Raft">
    <motion name="position" max-speed="10"/>
    <spin name="heading" max-speed="2"/>
  </entity>
  <entity name="Crate" spawn="client" max-per-player="16" write="owner">
    <parent name="support"/>
    <rotation name="facing"/>
  </entity>
  <entity name="Bolt">
    <motion name="position" max-speed="50"/>
    <ushort name="key"/>
    <bool name="glows"/>
  </entity>
  <!-- A bolt whose position is sent in every tick. -->
  <entity name="Dart">
    <ushort name="key"/>
  </entity>

  <struct name="Shot">
    <ushort name="key"/>
    <byte name="metres"/>
    <bool name="dart"/>
  </struct>
  <packet name="C_Act">
    <vector name="walk" min="-1" max="1" precision="0.01"/>
    <struct name="shot" type="Shot" optional="true"/>
  </packet>
  <packet name="S_Fired"><entity name="bolt"/></packet>
  <packet name="S_Struck"><entity name="bolt"/></packet>

  <effect name="spark" count="16" lifetime-ms="200"/>
</schema>
