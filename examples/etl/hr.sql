CREATE TABLE employees (badge TEXT, department TEXT);
INSERT INTO employees VALUES ('H1', ' Finance'), ('H2', 'Legal '), ('H3', 'Sales');
