CREATE TABLE employees (badge TEXT, department TEXT);
INSERT INTO employees VALUES ('P1', 'Assembly'), ('P2', ''), ('P3', 'Paint'), ('P3', 'Paint');
