package shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** The folder in which a test follows and steers an app. */
public final class Stage {
  private static final Path FOLDER = Path.of(System.getenv("TESTAPP_STAGE"));

  private Stage() {}

  public static void note(String entry) {
    try {
      Files.writeString(FOLDER.resolve("journal"), entry + "\n", StandardOpenOption.APPEND);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static boolean has(String file) {
    return Files.exists(FOLDER.resolve(file));
  }

  /** Notes that name has begun, and returns once the test has released it. */
  public static void hold(String name) {
    note(name + " began");
    while (Files.exists(FOLDER) && !has(name + ".released")) {
      sleep(20);
    }
  }

  public static void sleep(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("interrupted", e);
    }
  }
}
