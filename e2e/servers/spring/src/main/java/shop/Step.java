package shop;

import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

/** One row, as Hibernate writes it. */
@Entity
@Table(name = "steps")
public class Step {
  @Id
  @GeneratedValue(strategy = GenerationType.IDENTITY)
  Long id;
  String work;
  int step;
}
