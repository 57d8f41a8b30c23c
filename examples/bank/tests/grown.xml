<!-- `bank.xml` after growth. The new kind and the new fields come first, so that the old ones get other numbers. -->
<schema name="bank" version="2">
  <room state="Vault"/>
  <struct name="Vault"><ulong name="gold"/></struct>

  <entity name="Player">
    <vector name="position" min="-50 0 -50" max="50 10 50" precision="0.01"/>
    <byte name="level" min="1" max="99" saved="true"/>
    <ulong name="gold" saved="true"/>
    <uint name="last_trade" saved="true" audience="owner"/>
  </entity>
  <entity name="Chest" saved="true"><bool name="is_open"/></entity>
  <entity name="Pile" saved="true"><bool name="glitters"/><ulong name="gold"/></entity>

  <packet name="C_Wave"/>
  <call name="Trade"><uint name="number"/><player name="to"/><ulong name="gold"/></call>
  <call name="DropGold"><ulong name="gold" min="1"/></call>
  <call name="PickUp"><entity name="pile"/></call>
  <call name="Donate"><ulong name="gold"/></call>
  <packet name="C_Travel"><string name="room" max="64"/></packet>

  <call name="Audit">
    <result><ulong name="vault"/><list name="holders"><struct type="Holder"/></list></result>
  </call>
  <struct name="Holder"><entity name="entity"/><vector name="position"/><ulong name="gold"/></struct>
</schema>
