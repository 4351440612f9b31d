# The types that redaction needs, by name. It needs no labels; long numbers and codes are found by their shape.
types:
  - "person: the name of a human being"
  - "location: a named place, such as a town, a region or a landmark"
  - "street address"
  - "date: a day, month or year"
  - "age"
  - "nationality"
  - "amount of money"
  - "identifier: the number of a case, file or account"
  - "company"
  - "school"
  - "hospital"
