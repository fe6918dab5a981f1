<directory>
  <node class="container" name="server">
    <node class="container" name="default"/>
  </node>
</directory>
