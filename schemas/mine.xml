<!-- A sectored world with ore, monsters and drones. -->
<schema name="mine" version="2">
  <enum name="OreKind"><value name="Copper"/><value name="Iron"/><value name="Gold"/></enum>
  <enum name="Reward"><value name="Coins"/><value name="Healing"/></enum>
  <struct name="Stack"><enum name="ore_kind" type="OreKind"/><byte name="pieces" min="1" max="20"/></struct>

  <entity name="Player">
    <vector name="position" min="-1024 0 -1024" max="1024 4 1024" precision="0.01"/>
    <byte name="health" max="100"/>
    <uint name="ore" audience="owner" saved="true"/>
    <uint name="coins" audience="owner" saved="true"/>
    <!-- Quests finished, and hits towards the next. -->
    <uint name="quest" audience="owner" saved="true"/>
    <byte name="quest_progress" audience="owner" saved="true"/>
    <list name="bag" max="24" audience="owner" saved="true"><struct type="Stack"/></list>
  </entity>
  <entity name="Ore"><enum name="ore_kind" type="OreKind"/><byte name="left" max="100"/></entity>
  <entity name="Bat"><byte name="health" max="100"/><player name="quarry"/></entity>
  <entity name="Slime"><byte name="health" max="100"/><player name="quarry"/></entity>
  <entity name="Golem"><byte name="health" max="100"/><player name="quarry"/></entity>
  <entity name="Drone"><byte name="health" max="100"/></entity>
  <!-- One for the room. The walls follow from its size. -->
  <entity name="Charter" everywhere="true"><byte name="sectors_across" max="64"/></entity>

  <!-- One tick's input: a direction, of length 1 for full speed. -->
  <packet name="C_Walk">
    <float name="x" min="-1" max="1" precision="0.01"/>
    <float name="z" min="-1" max="1" precision="0.01"/>
  </packet>

  <!-- Strikes ore or a monster, and says how much of it is left. -->
  <call name="Swing"><entity name="target"/><result><byte name="left" max="100"/></result></call>
  <call name="SummonDrones"><result><byte name="count" min="1" max="9"/></result></call>
  <call name="RecallDrone"><entity name="drone"/><result><byte name="health" max="100"/></result></call>
  <!-- Asked of a player who has finished a quest. -->
  <call name="ChooseReward" to="client">
    <uint name="quest"/>
    <result><enum name="reward" type="Reward"/></result>
  </call>
  <!-- The room's totals since it opened. -->
  <call name="Statistics">
    <result><ulong name="hits"/><ulong name="ore_mined"/><ulong name="monsters_spawned"/></result>
  </call>

  <struct name="Sighting">
    <entity name="entity"/>
    <vector name="position"/>
    <!-- Its health, or the ore that is left. -->
    <byte name="amount"/>
    <!-- The player that it is, belongs to or hunts. -->
    <player name="player" optional="true"/>
  </struct>
  <struct name="Playing"><byte name="pool"/><vector name="position"/></struct>
  <!-- What the server has in the caller's sight. -->
  <call name="Survey">
    <result>
      <list name="entities"><struct type="Sighting"/></list>
      <list name="effects"><struct type="Playing"/></list>
      <uint name="ore"/>
      <list name="bag"><struct type="Stack"/></list>
    </result>
  </call>
</schema>
