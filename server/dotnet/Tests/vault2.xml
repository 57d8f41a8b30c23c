<!-- The schema of LaterVaultGame. It has coins in place of gold, which needs a migration, and two new fields. -->
<schema name="vault" version="2" oldest-version="2">
  <room state="Ledger" grace-seconds="30"/>
  <struct name="Ledger"><uint name="fee" default="7"/><uint name="trades" max="1000"/></struct>
  <entity name="Player">
    <vector name="position" min="-100" max="100" precision="0.01"/>
    <byte name="level" default="3" saved="true"/>
    <uint name="coins" saved="true"/>
  </entity>
  <entity name="Chest" saved="true"><list name="gems" max="8"><byte/></list></entity>
  <call name="Audit"><result><uint name="fee"/><uint name="trades"/></result></call>
</schema>
