<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.github.fwdsupervisor</groupId>
  <artifactId>fwdsupervisor-spring-boot-starter</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <name>fwdsupervisor Spring Boot starter</name>
  <description>The fwdsupervisor client as a bean, with a LockRegistry and a health indicator, for Spring Boot 3 and 4.</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <fwdsupervisor.binary>${project.basedir}/../../bin/fwdsupervisor</fwdsupervisor.binary>
    <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "-Dfwdsupervisor.binary=${fwdsupervisor.binary}"</argLine>
    <spring-boot.version>3.5.16</spring-boot.version>
    <!-- It is of Spring Boot 4, and only to compile against. -->
    <maven.test.dependency.excludes>org.springframework.boot:spring-boot-health</maven.test.dependency.excludes>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.springframework.boot</groupId><artifactId>spring-boot-dependencies</artifactId><version>${spring-boot.version}</version>
        <type>pom</type><scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <!-- The app brings its own Spring. -->
  <dependencies>
    <dependency><groupId>io.github.fwdsupervisor</groupId><artifactId>fwdsupervisor-client</artifactId><version>${project.version}</version></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-autoconfigure</artifactId><scope>provided</scope></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-actuator</artifactId><scope>provided</scope></dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId><artifactId>spring-boot-health</artifactId><version>4.0.0</version>
      <scope>provided</scope>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>org.springframework</groupId><artifactId>spring-jdbc</artifactId><scope>provided</scope></dependency>
    <!-- Actuator's classes have its annotations, and the client has no copy of its own before it is packaged. -->
    <dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId><scope>provided</scope></dependency>
    <dependency><groupId>org.springframework.integration</groupId><artifactId>spring-integration-core</artifactId><scope>provided</scope></dependency>
  </dependencies>

  <build>
    <finalName>fwdsupervisor-spring-boot-starter</finalName>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <parameters>true</parameters>
          <proc>none</proc>
          <compilerArgs>
            <arg>-Xlint:all,-options,-classfile,-path</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
      </plugin>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
        <version>3.3.1</version>
        <executions>
          <execution><goals><goal>jar-no-fork</goal></goals></execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
        <version>3.11.2</version>
        <configuration>
          <doclint>all,-missing</doclint>
          <detectOfflineLinks>false</detectOfflineLinks>
          <additionalJOptions>-J-XX:TieredStopAtLevel=1,-J-XX:+UseSerialGC</additionalJOptions>
        </configuration>
        <executions>
          <execution><goals><goal>jar</goal></goals></execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.1</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>tests</id>
      <activation><property><name>!maven.test.skip</name></property></activation>
      <dependencies>
        <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-data-jpa</artifactId><scope>test</scope></dependency>
        <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-test</artifactId><scope>test</scope></dependency>
        <dependency><groupId>org.springframework</groupId><artifactId>spring-test</artifactId><scope>test</scope></dependency>
        <dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-api</artifactId><scope>test</scope></dependency>
        <dependency><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><scope>test</scope></dependency>
      </dependencies>
    </profile>
    <profile>
      <!-- Tests the classes that an earlier build has compiled, as users get them. -->
      <id>boot4</id>
      <properties>
        <spring-boot.version>4.2.0</spring-boot.version>
        <maven.main.skip>true</maven.main.skip>
        <maven.test.dependency.excludes/>
      </properties>
      <dependencies>
        <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-health</artifactId><version>${spring-boot.version}</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>no-binary-to-test-with</id>
      <activation><file><missing>${basedir}/../../bin/fwdsupervisor</missing></file></activation>
      <properties><skipTests>true</skipTests></properties>
    </profile>
  </profiles>
</project>
