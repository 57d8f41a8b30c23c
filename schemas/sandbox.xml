<!-- A game that needs no server code: `roomcast serve` runs it when you give it this file. -->
<schema name="sandbox">
  <room max-players="16"/>

  <entity name="Player" write="owner">
    <vector name="position" min="-100" max="100" precision="0.01"/>
    <string name="name" max="24"/>
    <ushort name="wins" write="server"/>
  </entity>

  <!-- Each player builds with up to 8 crates, and can give them away. -->
  <entity name="Crate" spawn="client" max-per-player="8" max-per-room="100" write="owner"
          ownership="transferable" owner-leaves="keep">
    <rotation name="facing"/>
    <enum name="paint" type="Paint"/>
    <int name="height" min="-5" max="5"/>
  </entity>

  <!-- Whoever kicks the ball takes it over. -->
  <entity name="Ball" spawn="client" max-per-room="1" write="owner" ownership="takeover" owner-leaves="transfer">
    <motion name="position" max-speed="30"/>
    <player name="kicker"/>
  </entity>

  <!-- Only its owner sees a marker. -->
  <entity name="Marker" spawn="client" audience="owner"/>

  <enum name="Paint"><value name="Plain"/><value name="Red"/><value name="Gold" number="10"/></enum>

  <packet name="Chat" relay="room"><string name="text" max="200"/></packet>
  <packet name="Whisper" relay="player"><player name="to"/><string name="text" max="200"/></packet>
  <packet name="Aim" relay="others" channel="newest"><vector name="at"/></packet>
  <packet name="Voice" relay="others" channel="unreliable"><bytes name="frame" max="400"/></packet>
  <packet name="Drawing" relay="others"><bytes name="image" max="1000000"/></packet>

  <effect name="spark" count="10" ceiling="20" lifetime-ms="500"/>
</schema>
