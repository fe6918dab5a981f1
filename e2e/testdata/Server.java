import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** A JVM whose shutdown hook runs until the test releases "shutdown-hook". */
public class Server {
    static final Path STAGE = Path.of(System.getenv("TESTAPP_STAGE"));

    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(Server::shutDown));
        Files.writeString(STAGE.resolve("jvm.pid"), Long.toString(ProcessHandle.current().pid()));
        note("jvm started");
        awaitRelease("jvm-exit");
    }

    static void shutDown() {
        try {
            note("shutdown-hook began");
            awaitRelease("shutdown-hook");
            note("shutdown-hook ended");
        } catch (IOException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void note(String text) throws IOException {
        Files.writeString(STAGE.resolve("journal"), text + "\n", StandardOpenOption.APPEND);
    }

    static void awaitRelease(String name) throws InterruptedException {
        while (Files.exists(STAGE) && !Files.exists(STAGE.resolve(name + ".released"))) {
            Thread.sleep(50);
        }
    }
}
