<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of the Java node. Maven only fetches them; the Go tests run javac. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>shedlock-go</groupId>
  <artifactId>java-node</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- The tests set shedlock.version. Every release gets the SQL provider. -->
  <dependencies>
    <dependency><groupId>net.javacrumbs.shedlock</groupId><artifactId>shedlock-provider-jdbc-template</artifactId><version>${shedlock.version}</version></dependency>
    <dependency><groupId>org.springframework</groupId><artifactId>spring-jdbc</artifactId><version>7.1.0</version></dependency>
    <dependency><groupId>com.zaxxer</groupId><artifactId>HikariCP</artifactId><version>7.1.0</version></dependency>
    <dependency><groupId>com.mysql</groupId><artifactId>mysql-connector-j</artifactId><version>26.10.0</version></dependency>
    <dependency><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>42.7.15</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.20</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>2.0.20</version></dependency>
  </dependencies>

  <profiles>
    <!-- The other providers, for the latest release alone. -->
    <profile>
      <id>all</id>
      <dependencies>
        <dependency><groupId>net.javacrumbs.shedlock</groupId><artifactId>shedlock-provider-mongo</artifactId><version>${shedlock.version}</version></dependency>
        <dependency><groupId>com.hazelcast</groupId><artifactId>hazelcast</artifactId><version>5.7.0</version></dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin><artifactId>maven-dependency-plugin</artifactId><version>3.11.0</version></plugin>
    </plugins>
  </build>
</project>
