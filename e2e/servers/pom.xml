<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- Apps that know nothing of the supervisor, for the tests of the Java agent. -->
  <groupId>shop</groupId>
  <artifactId>servers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <modules>
    <module>bank</module>
    <module>workload</module>
    <module>plain</module>
    <module>mirror</module>
    <module>spring</module>
    <module>tomcat</module>
    <module>wildfly</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <postgresql.version>42.7.15</postgresql.version>
  </properties>

  <build>
    <finalName>shop-${project.artifactId}</finalName>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.13.0</version>
          <configuration>
            <parameters>true</parameters>
            <proc>none</proc>
            <compilerArgs>
              <arg>-Xlint:all,-path,-classfile</arg>
              <arg>-Werror</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin><artifactId>maven-dependency-plugin</artifactId><version>3.8.1</version></plugin>
        <plugin><artifactId>maven-jar-plugin</artifactId><version>3.4.1</version></plugin>
        <plugin>
          <artifactId>maven-war-plugin</artifactId>
          <version>3.4.0</version>
          <configuration><failOnMissingWebXml>false</failOnMissingWebXml></configuration>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
