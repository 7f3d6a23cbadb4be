package cluster

import "context"

// StopNode stops one node and keeps its data. It returns the node's full name.
func (t Target) StopNode(ctx context.Context, name string) (string, error) {
	err := t.change(ctx, func(o *operation) []step {
		return []step{{"stop the node", func(ctx context.Context) error {
			n, err := o.Node(name)
			if err != nil {
				return err
			}
			name = n.Name
			return o.stopNode(ctx, n)
		}}}
	})
	return name, err
}

// StartNode starts one node, and the control plane if that is stopped too. Other
// workers that are stopped stay so. It returns the node's full name.
func (t Target) StartNode(ctx context.Context, name string) (string, error) {
	g := goal{timeout: defaultWait}
	err := t.change(ctx, func(o *operation) []step {
		return []step{
			{"find the workers that stay stopped", func(ctx context.Context) error {
				wanted, err := o.Node(name)
				if err != nil {
					return err
				}
				name = wanted.Name
				for _, n := range o.Nodes[1:] {
					if _, err := n.Conn(ctx); err != nil && n != wanted {
						g.stayDown = append(g.stayDown, n.Name)
					}
				}
				return ctx.Err()
			}},
			{"converge", func(ctx context.Context) error { return o.converge(ctx, g) }},
		}
	})
	return name, err
}
