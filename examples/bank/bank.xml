<schema name="bank">
  <!-- Each room keeps a `Vault` of its own. -->
  <room state="Vault"/>
  <struct name="Vault"><ulong name="gold"/></struct>

  <!-- A player takes its saved fields to every room. -->
  <entity name="Player">
    <vector name="position" min="-50 0 -50" max="50 10 50" precision="0.01"/>
    <ulong name="gold" saved="true"/>
    <!-- The number of the player's last trade. A client that got no answer reads here whether its trade happened. -->
    <uint name="last_trade" saved="true" audience="owner"/>
  </entity>
  <!-- A saved entity stays in its room. -->
  <entity name="Pile" saved="true"><ulong name="gold"/></entity>

  <!-- Pays another player. The answer means that the payment is durable. Each trade needs a higher number than the last. -->
  <call name="Trade"><uint name="number"/><player name="to"/><ulong name="gold"/></call>
  <call name="DropGold"><ulong name="gold" min="1"/></call>
  <call name="PickUp"><entity name="pile"/></call>
  <!-- Puts gold into the room's vault. -->
  <call name="Donate"><ulong name="gold"/></call>
  <packet name="C_Travel"><string name="room" max="64"/></packet>

  <!-- Lists all the gold in the caller's room. -->
  <call name="Audit">
    <result><ulong name="vault"/><list name="holders"><struct type="Holder"/></list></result>
  </call>
  <struct name="Holder"><entity name="entity"/><vector name="position"/><ulong name="gold"/></struct>
</schema>
