<!-- A little of everything that a client can meet. -->
<schema name="interop">
  <entity name="Player">
    <int name="gold" min="0" max="1000" audience="owner"/>
    <int name="level" min="0" max="100"/>
  </entity>
  <entity name="Barrel"/>
  <packet name="Echo"><bytes name="data" max="1048576"/></packet>
  <packet name="S_Dropped"><entity name="barrel"/></packet>
  <packet name="S_Answered"><int name="value"/></packet>
  <call name="Order"><string name="what"/><result><int name="length"/></result></call>
  <call name="S_Twice"><int name="value"/><result><int name="value"/></result></call>
</schema>
