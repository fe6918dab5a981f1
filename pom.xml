<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- No module has this as its parent, so that each jar is installed with one POM. -->
  <groupId>io.github.fwdsupervisor</groupId>
  <artifactId>fwdsupervisor</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <packaging>pom</packaging>

  <modules>
    <module>agent</module>
    <module>client/java</module>
    <module>client/spring</module>
  </modules>
</project>
