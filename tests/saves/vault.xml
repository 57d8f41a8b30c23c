<schema name="vault">
  <room state="Ledger" grace-seconds="2"/>
  <struct name="Ledger"><uint name="fees"/><list name="notes"><bytes max="1048576"/></list></struct>
  <struct name="Stack"><byte name="item"/><byte name="count"/></struct>

  <entity name="Player">
    <uint name="gold" default="100" saved="true"/>
    <!-- How many gifts the player has made. -->
    <uint name="gifts" saved="true"/>
    <list name="bag" max="8" audience="owner" saved="true"><struct type="Stack"/></list>
    <map name="keys" max="8" audience="owner" saved="true"><ushort name="door"/><byte/></map>
    <byte name="health" default="100"/>
    <parent name="mount"/>
  </entity>
  <entity name="Pile" saved="true" spawn="client" max-per-player="2">
    <uint name="gold"/>
    <entity name="next"/>
    <byte name="shine" saved="false"/>
  </entity>
  <entity name="Cart" saved="true"><motion name="position" max-speed="100"/><rotation name="heading"/></entity>
  <entity name="Archive" saved="true" audience="owner">
    <list name="a" max="64"><bytes/></list>
    <list name="b" max="64"><bytes/></list>
    <list name="c" max="64"><bytes/></list>
    <list name="d" max="64"><bytes/></list>
    <list name="e" max="64"><bytes/></list>
  </entity>
  <entity name="Mill" saved="true"><spin name="sails" max-speed="1"/></entity>
  <entity name="Spark"/>

  <!-- Gives two gold to another player and one to the room, and answers when that is durable. -->
  <call name="Give" timeout-ms="60000"><player name="to"/><result><uint name="gifts"/></result></call>
</schema>
