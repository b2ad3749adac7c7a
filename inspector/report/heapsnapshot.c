#include "report/heapsnapshot.h"

#include "output/escape.h"

/* Indexes into the lists of the header. */
enum { NODE_FIELDS = 7, NODE_OBJECT = 3, NODE_SYNTHETIC = 9, EDGE_PROPERTY = 2, EDGE_WEAK = 6 };

/* Readers take the keys in this order, and need the empty ones too. */
static const char header[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
    "\"detachedness\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced "
    "string\",\"symbol\",\"bigint\"],"
    "\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
    "\"weak\"],\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[],\"trace_node_fields\":[],\"sample_fields\":[],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

void heapsnapshot_write(const struct subgraph *subgraph, FILE *out)
{
    fprintf(out,
            "%s\"node_count\":%zu,\"edge_count\":%zu,\"trace_function_count\":0},\n\"nodes\":[",
            header, subgraph->nodes.len, subgraph->edges.len);
    for (size_t i = 0, edge = 0; i < subgraph->nodes.len; i++) {
        const struct subgraph_node *node = &subgraph->nodes.at[i];
        size_t first = edge;
        while (edge < subgraph->edges.len && subgraph->edges.at[edge].from == i)
            edge++;
        fprintf(out, "%s%d,%u,%zu,%llu,%zu,0,0\n", i ? "," : "",
                node->role == SUBGRAPH_TOP ? NODE_SYNTHETIC : NODE_OBJECT, node->name, 2 * i + 1,
                (unsigned long long)node->size, edge - first);
    }
    fputs("],\n\"edges\":[", out);
    vec_each (edge, &subgraph->edges)
        fprintf(out, "%s%d,%u,%u\n", edge > subgraph->edges.at ? "," : "",
                edge->is_weak ? EDGE_WEAK : EDGE_PROPERTY, edge->name, edge->to * NODE_FIELDS);
    fputs("],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],"
          "\n\"strings\":[",
          out);
    for (uint32_t i = 0; i < subgraph->strings.entries.len; i++) {
        fputs(i ? ",\n" : "", out);
        put_json_string(out, intern_get(&subgraph->strings, i));
    }
    fputs("]}\n", out);
}
