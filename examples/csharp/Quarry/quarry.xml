<schema name="quarry">
  <room grace-seconds="30"/>

  <entity name="Player">
    <vector name="position" min="-200 0 -200" max="200 10 200" precision="0.01"/>
    <uint name="coins" audience="owner" saved="true"/>
    <ushort name="drones" audience="owner" saved="true"/>
  </entity>
  <entity name="Ore">
    <enum name="metal" type="Metal"/>
    <byte name="hitsLeft" max="3"/>
  </entity>
  <entity name="Monster"/>
  <entity name="Drone"/>
  <enum name="Metal"><value name="Iron"/><value name="Gold"/></enum>

  <packet name="C_Chat"><string name="text" max="200"/></packet>
  <packet name="S_Chat"><player name="from"/><string name="text" max="200"/></packet>
  <call name="Mine"><entity name="ore"/></call>
  <call name="BuyDrone"><result><entity name="drone"/></result></call>

  <effect name="spark" count="16" lifetime-ms="500"/>
</schema>
