// Uses node-postgres as an application would, and prints what it saw as JSON.

const { Client } = require("pg");
const Cursor = require("pg-cursor");

const steps = {
  async prepared_reads(client) {
    const names = [];
    // More runs than the five after which the server turns to a generic plan.
    for (let key = 11; key < 19; key++) {
      const text = "SELECT name FROM customers WHERE id = $1";
      const { rows } = await client.query({ name: "customer", text, values: [key] });
      names.push(rows[0].name);
    }
    return names;
  },

  async write_in_transaction(client) {
    await client.query("BEGIN");
    const text = "UPDATE orders SET status = 'packed' WHERE id = ANY ($1) RETURNING id";
    const { rowCount } = await client.query(text, [[1, 2, 3]]);
    await client.query("COMMIT");
    return rowCount;
  },

  // The protocol's own cursor: one portal, executed a hundred rows at a time.
  async suspended_portal(client) {
    const cursor = client.query(new Cursor("SELECT id FROM orders WHERE id > $1", [9000]));
    let count = 0;
    for (let rows; (rows = await cursor.read(100)).length > 0; ) count += rows.length;
    await cursor.close();
    return count;
  },

  async mass_delete(client) {
    return (await client.query("DELETE FROM orders WHERE id > $1", [0])).rowCount;
  },

  async orders_left(client) {
    return (await client.query("SELECT id FROM orders")).rows.length;
  },
};

function describe(error) {
  return { sqlstate: error.code, message: error.message, detail: error.detail };
}

async function main() {
  const client = new Client();
  await client.connect();
  const seen = {};
  for (const [name, step] of Object.entries(steps)) {
    seen[name] = await step(client).catch(describe);
  }
  await client.end();
  console.log(JSON.stringify(seen));
}

main();
