<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.github.fwdsupervisor</groupId>
  <artifactId>fwdsupervisor-client</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <name>fwdsupervisor client</name>
  <description>Transactions, record locks, maps and drain hooks of fwdsupervisor, for Java 17 and later.</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <fwdsupervisor.binary>${project.basedir}/../../bin/fwdsupervisor</fwdsupervisor.binary>
    <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "-Dfwdsupervisor.binary=${fwdsupervisor.binary}"</argLine>
  </properties>

  <!-- None reaches the app: Jackson is copied in under another name, and the others are used only if the app has them. -->
  <dependencies>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId><version>2.21.4</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.springframework</groupId><artifactId>spring-jdbc</artifactId><version>6.2.19</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-api</artifactId><version>5.12.2</version>
      <scope>provided</scope>
    </dependency>
    <dependency><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>42.7.15</version><scope>test</scope></dependency>
    <dependency><groupId>org.codehaus.btm</groupId><artifactId>btm</artifactId><version>2.1.4</version><scope>test</scope></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>1.7.36</version><scope>test</scope></dependency>
  </dependencies>

  <build>
    <finalName>fwdsupervisor-client</finalName>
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
        <configuration>
          <forceCreation>true</forceCreation>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>io.github.fwdsupervisor</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.0</version>
        <executions>
          <execution>
            <goals><goal>shade</goal></goals>
            <configuration>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <filters>
                <filter>
                  <artifact>com.fasterxml.jackson.core:*</artifact>
                  <includes>
                    <include>com/**</include>
                    <include>META-INF/*LICENSE*</include>
                    <include>META-INF/*NOTICE*</include>
                  </includes>
                </filter>
              </filters>
              <relocations>
                <relocation>
                  <pattern>com.fasterxml.jackson</pattern>
                  <shadedPattern>io.github.fwdsupervisor.internal.jackson</shadedPattern>
                </relocation>
              </relocations>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>no-binary-to-test-with</id>
      <activation><file><missing>${basedir}/../../bin/fwdsupervisor</missing></file></activation>
      <properties><skipTests>true</skipTests></properties>
    </profile>
  </profiles>
</project>
