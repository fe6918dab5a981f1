<Context unloadDelay="${shop.unloadDelay:-2000}">
  <Resource name="jdbc/shop" type="javax.sql.DataSource" driverClassName="org.postgresql.Driver" url="${shop.url}"
            validationQuery="SELECT 1" maxTotal="20" closeMethod="close"/>
</Context>
