<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>agentgateway.test</groupId>
  <artifactId>nacos-server</artifactId>
  <version>1</version>
  <description>The class path of Launcher.java. Nacos's makers publish no server to Maven Central, so this is the pig project's build.</description>
  <dependencies>
    <dependency>
      <groupId>io.github.pig-mesh.nacos</groupId>
      <artifactId>nacos-server</artifactId>
      <version>3.1.0-bugfix</version>
    </dependency>
  </dependencies>
</project>
