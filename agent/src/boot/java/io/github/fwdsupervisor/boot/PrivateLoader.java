package io.github.fwdsupervisor.boot;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.security.AllPermission;
import java.security.Permissions;
import java.security.ProtectionDomain;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Loads the agent from a folder of its jar. The agent sees the JDK, and the app does not see the agent. */
final class PrivateLoader extends ClassLoader {
  private static final String FOLDER = "META-INF/fwdsupervisor/";

  static {
    registerAsParallelCapable();
  }

  private final JarFile jar;
  private final ProtectionDomain domain;

  PrivateLoader(JarFile jar, ProtectionDomain ofJar) throws ReflectiveOperationException {
    super((ClassLoader) ClassLoader.class.getMethod("getPlatformClassLoader").invoke(null));
    Permissions all = new Permissions();
    all.add(new AllPermission());
    this.jar = jar;
    this.domain = new ProtectionDomain(ofJar.getCodeSource(), all);
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    JarEntry entry = jar.getJarEntry(FOLDER + name.replace('.', '/') + ".class");
    if (entry == null) {
      throw new ClassNotFoundException(name);
    }
    try (DataInputStream in = new DataInputStream(jar.getInputStream(entry))) {
      byte[] bytes = new byte[(int) entry.getSize()];
      in.readFully(bytes);
      return defineClass(name, bytes, 0, bytes.length, domain);
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }

  @Override
  public InputStream getResourceAsStream(String name) {
    JarEntry entry = jar.getJarEntry(FOLDER + name);
    try {
      return entry == null ? getParent().getResourceAsStream(name) : jar.getInputStream(entry);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
