<?xml version="1.0" encoding="UTF-8"?>
<!-- Runs Checkstyle on every Java source of the repository, for scripts/lint. -->
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.github.fwdsupervisor</groupId>
  <artifactId>checkstyle</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <defaultGoal>checkstyle:check</defaultGoal>
    <directory>../../bin/checkstyle</directory>
    <plugins>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <configLocation>${project.basedir}/rules.xml</configLocation>
          <sourceDirectories>${project.basedir}/../..</sourceDirectories>
          <excludes>bin/**,dist/**,**/target/**</excludes>
          <inputEncoding>UTF-8</inputEncoding>
        </configuration>
        <dependencies>
          <dependency>
            <groupId>com.puppycrawl.tools</groupId>
            <artifactId>checkstyle</artifactId>
            <!-- The last that runs on Java 17. -->
            <version>12.3.1</version>
          </dependency>
        </dependencies>
      </plugin>
    </plugins>
  </build>
</project>
