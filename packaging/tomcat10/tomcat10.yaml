# The keys are the flags of `fwdsupervisor run`. The JVM's settings stay in /etc/default/tomcat10.
java-agent: true
timeout: 2m # Longer than your longest request or job.
