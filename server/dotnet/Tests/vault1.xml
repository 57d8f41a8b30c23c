<!-- The schema of VaultGame. -->
<schema name="vault">
  <room state="Ledger" grace-seconds="30"/>
  <struct name="Ledger"><uint name="trades" max="1000"/></struct>
  <entity name="Player">
    <vector name="position" min="-100" max="100" precision="0.01"/>
    <uint name="gold" saved="true"/>
  </entity>
  <entity name="Chest" saved="true"><list name="gems" max="8"><byte/></list></entity>
  <packet name="C_Steer"><sbyte name="walk"/></packet>
  <call name="Pay" timeout-ms="60000"><player name="to"/><uint name="gold"/><result><uint name="trades"/></result></call>
</schema>
