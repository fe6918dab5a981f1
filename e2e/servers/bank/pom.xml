<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>shop</groupId><artifactId>servers</artifactId><version>0</version></parent>
  <!-- The one app here that calls the supervisor, through the jars that users get. -->
  <artifactId>bank</artifactId>
  <packaging>jar</packaging>

  <dependencies>
    <dependency>
      <groupId>io.github.fwdsupervisor</groupId><artifactId>fwdsupervisor-client</artifactId><version>0</version>
      <scope>system</scope><systemPath>${project.basedir}/../../../bin/fwdsupervisor-client.jar</systemPath>
    </dependency>
    <dependency>
      <groupId>io.github.fwdsupervisor</groupId><artifactId>fwdsupervisor-spring-boot-starter</artifactId><version>0</version>
      <scope>system</scope><systemPath>${project.basedir}/../../../bin/fwdsupervisor-spring-boot-starter.jar</systemPath>
    </dependency>
    <dependency><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>${postgresql.version}</version></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-jdbc</artifactId><version>3.5.16</version></dependency>
    <dependency>
      <groupId>org.codehaus.btm</groupId><artifactId>btm</artifactId><version>2.1.4</version>
      <exclusions><exclusion><groupId>org.slf4j</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <goals><goal>copy-dependencies</goal></goals>
            <configuration><stripVersion>true</stripVersion><excludeScope>system</excludeScope></configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
