<?xml version="1.0" encoding="UTF-8"?>
<!-- Compares the Java client's jar with the one in the property release.jar, for scripts/check-api. -->
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.github.fwdsupervisor</groupId>
  <artifactId>japicmp</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <defaultGoal>japicmp:cmp</defaultGoal>
    <directory>../../bin/japicmp</directory>
    <plugins>
      <plugin>
        <groupId>com.github.siom79.japicmp</groupId>
        <artifactId>japicmp-maven-plugin</artifactId>
        <version>0.27.0</version>
        <configuration>
          <oldVersion><file><path>${release.jar}</path></file></oldVersion>
          <newVersion><file><path>${project.basedir}/../../bin/fwdsupervisor-client.jar</path></file></newVersion>
          <parameter>
            <skipPomModules>false</skipPomModules>
            <excludes><exclude>io.github.fwdsupervisor.internal</exclude></excludes>
            <ignoreMissingClassesByRegularExpressions>
              <ignoreMissingClassesByRegularExpression>org\.(junit|springframework)\..*</ignoreMissingClassesByRegularExpression>
            </ignoreMissingClassesByRegularExpressions>
            <breakBuildOnBinaryIncompatibleModifications>true</breakBuildOnBinaryIncompatibleModifications>
            <breakBuildOnSourceIncompatibleModifications>true</breakBuildOnSourceIncompatibleModifications>
          </parameter>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
