CREATE TABLE customers (
    id    bigint PRIMARY KEY,
    cents bigint NOT NULL -- the price of a day
);

CREATE TABLE invoices (
    day         date    NOT NULL,
    customer_id bigint  NOT NULL REFERENCES customers,
    cents       bigint  NOT NULL,
    paid        boolean NOT NULL DEFAULT false,
    token       bigint  NOT NULL, -- of the latest attempt that took it on
    PRIMARY KEY (day, customer_id)
);
