<!-- A shooting range, whose players move by inputs. -->
<schema name="feel">
  <entity name="Player">
    <vector name="position" min="-2000" max="2000" precision="0.01"/>
    <rotation name="facing"/>
    <byte name="respawns"/>
  </entity>
  <entity name="Drone">
    <motion name="position" max-speed="100"/>
    <spin name="attitude" max-speed="10"/>
  </entity>
  <packet name="C_Steer">
    <float name="walk" min="-1" max="1" precision="0.01"/>
    <vector name="shot" min="-1" max="1" precision="0.0001" optional="true"/>
  </packet>
  <call name="Punch"><player name="target"/><result><bool name="landed"/></result></call>
  <call name="Score"><result><int name="shots"/><int name="hits"/></result></call>
</schema>
