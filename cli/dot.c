/* Graphs and plans in Graphviz's DOT language. Weights and constants are left out, since they would
 * hide the flow of data. Vertices are numbered from 1. */
#include "cli.h"

typedef struct drawing {
  wk_text *out;
  WK_VECTOR(int) makers; /* for each value or buffer, the vertex that last wrote it, or 0 */
  int vertices;
} drawing;

static drawing begin_drawing(wk_text *out) {
  wk_text_printf(out, "digraph wick {\n  node [shape=box, style=rounded, fontname=\"sans\"];\n");
  return (drawing){out};
}

static void end_drawing(drawing *d) {
  wk_text_printf(d->out, "}\n");
  wk_free(d->makers.at);
}

static int add_vertex(drawing *d, const char *title, const char *detail) {
  wk_text_printf(d->out, "  n%d [label=\"", ++d->vertices);
  append_dot(d->out, title);
  if (detail && *detail) {
    wk_text_printf(d->out, "\\n");
    append_dot(d->out, detail);
  }
  wk_text_printf(d->out, "\"];\n");
  return d->vertices;
}

static void add_read(drawing *d, int vertex, int value) {
  if (value >= 0 && value < d->makers.count && d->makers.at[value])
    wk_text_printf(d->out, "  n%d -> n%d;\n", d->makers.at[value], vertex);
}

static void add_write(drawing *d, int vertex, int value) {
  while (d->makers.count <= value && !d->out->failed)
    if (!WK_PUSH(&d->makers, 0)) d->out->failed = true;
  if (value >= 0 && value < d->makers.count) d->makers.at[value] = vertex;
}

static void read_values(drawing *d, int vertex, const wk_values *values) {
  for (int i = 0; i < values->count; i++) add_read(d, vertex, values->at[i]->id);
}

static void write_values(drawing *d, int vertex, const wk_values *values) {
  for (int i = 0; i < values->count; i++) add_write(d, vertex, values->at[i]->id);
}

static void draw_block(drawing *d, const wk_block *block) {
  for (const wk_node *node = block->first; node; node = node->next) {
    if (node->kind == WK_NODE_CONSTANT || node->kind == WK_NODE_UNDEFINED) continue;
    int vertex = add_vertex(d, wk_node_name(node), node->source.module);
    read_values(d, vertex, &node->inputs);
    for (int i = 0; i < 2 && node->blocks[i]; i++) {
      write_values(d, vertex, &node->blocks[i]->inputs);
      wk_text_printf(d->out, "  subgraph cluster_%d_%d {\n  label=\"%s\";\n", vertex, i,
                     node->kind == WK_NODE_LOOP ? "body"
                     : i                        ? "else"
                                                : "then");
      draw_block(d, node->blocks[i]);
      wk_text_printf(d->out, "  }\n");
      read_values(d, vertex, &node->blocks[i]->outputs);
    }
    write_values(d, vertex, &node->outputs);
  }
}

void draw_graph(const wk_program *program, wk_text *out) {
  drawing d = begin_drawing(out);
  const wk_block *body = program->graph->body;
  int inputs = wk_program_count(program, WK_ROLE_INPUT);
  for (int i = 0; i < program->targets.count; i++) {
    const wk_port *port = i < inputs ? wk_program_port(program, WK_ROLE_INPUT, i)
                                     : wk_program_port(program, WK_ROLE_STATE, i - inputs);
    int vertex = add_vertex(&d, port->name, i < inputs ? "input" : "state");
    add_write(&d, vertex, body->inputs.at[program->targets.at[i]]->id);
  }
  draw_block(&d, body);
  read_values(&d, add_vertex(&d, "result", NULL), &body->outputs);
  end_drawing(&d);
}

static void draw_step(void *user, const wk_step_report *step) {
  drawing *d = user;
  int vertex = add_vertex(d, step->kernel, step->module);
  for (int i = 0; i < step->read_count; i++) add_read(d, vertex, step->reads[i]);
  for (int i = 0; i < step->write_count; i++) add_write(d, vertex, step->writes[i]);
}

bool draw_plan(wk_executor *executor, wk_text *out) {
  drawing d = begin_drawing(out);
  wk_plan_summary unused;
  bool listed = wk_executor_describe(executor, draw_step, &d, &unused);
  end_drawing(&d);
  return listed;
}
