<schema name="proving">
  <entity name="Player">
    <vector name="position" min="-100" max="100" precision="0.01"/>
    <ushort name="hp" max="1000"/>
    <parent name="mount"/>
  </entity>
  <entity name="Thing" spawn="client" write="owner">
    <bool name="flag"/>
    <sbyte name="small"/>
    <uint name="large"/>
    <long name="offset" min="-5000000000" max="-4000000000"/>
    <ulong name="wide"/>
    <float name="share" min="0" max="1" precision="0.25"/>
    <enum name="mood" type="Mood"/>
    <rotation name="facing"/>
    <string name="title" max="8"/>
    <player name="friend"/>
    <entity name="target"/>
    <motion name="flight" min="-100" max="100" precision="0.01" max-speed="10"/>
    <spin name="spin" max-speed="5"/>
  </entity>
  <enum name="Mood"><value name="Grim" number="-3"/><value name="Calm" number="0"/></enum>
  <packet name="Note"><string name="text" max="20"/></packet>
  <packet name="C_Steer"><float name="walk" min="-1" max="1" precision="0.5"/></packet>
  <struct name="Pace"><float name="speed"/></struct>
  <call name="Twice" to="either" timeout-ms="2000"><int name="number"/><result><int name="number" max="100"/></result></call>
</schema>
