<?xml version="1.0" encoding="UTF-8"?>
<directory version="1">
  <node class="container" name="server">
    <node class="container" name="blue">
      <node class="integer" name="port"><node-attribute name="value" value="8081"/></node>
    </node>
    <node class="container" name="default">
      <node class="integer" name="port"><node-attribute name="value" value="8080"/></node>
    </node>
  </node>
</directory>
